__global__ void warps(const int* x, long long* out) {
    int i = threadIdx.x, value = x[i], sum = value;
    for (int step = warpSize / 2; step > 0; step /= 2) sum += __shfl_xor(sum, step);
    out[6 * i] = warpSize;
    out[6 * i + 1] = sum;
    out[6 * i + 2] = __shfl_down(value, 3);
    out[6 * i + 3] = __shfl(value, 2, 8);
    out[6 * i + 4] = __ballot(value & 1);
    out[6 * i + 5] = __all(i != 5);
}
