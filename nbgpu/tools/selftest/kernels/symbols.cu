__constant__ int weights[4];
__device__ int launches = 40;

__global__ void weigh(int* x) {
    x[threadIdx.x] *= weights[threadIdx.x % 4];
    if (threadIdx.x == 0) launches += 1;
}
