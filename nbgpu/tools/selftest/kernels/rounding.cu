__global__ void multiply_add(const float* x, const float* y, const float* z, float* out) {
    int i = threadIdx.x;
    out[i] = x[i] * y[i] + z[i];
}
