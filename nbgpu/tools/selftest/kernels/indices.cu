__global__ void indices(int* out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    int* own = out + 6 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
    own[0] = blockIdx.z;
    own[1] = blockIdx.y;
    own[2] = blockIdx.x;
    own[3] = threadIdx.z;
    own[4] = threadIdx.y;
    own[5] = threadIdx.x;
}
