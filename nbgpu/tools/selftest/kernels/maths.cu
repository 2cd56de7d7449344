__global__ void maths(const float* x, const float* y, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = x[i] / y[i];
    out[n + i] = sqrtf(x[i]);
    out[2 * n + i] = sinf(x[i]);
    out[3 * n + i] = cosf(x[i]);
    out[4 * n + i] = expf(y[i]);
    out[5 * n + i] = logf(x[i]);
    out[6 * n + i] = tanhf(y[i]);
    out[7 * n + i] = powf(x[i], y[i]);
}
