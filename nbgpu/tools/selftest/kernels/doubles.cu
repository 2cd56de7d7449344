__global__ void doubles(const double* x, double divisor, double* out) {
    int i = threadIdx.x;
    out[3 * i] = x[i] / divisor;
    out[3 * i + 1] = sqrt(x[i]);
    out[3 * i + 2] = x[i] * 0.1;
}
