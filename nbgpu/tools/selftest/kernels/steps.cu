// Takes each element through a linear congruential generator, for as long as is wanted.
__global__ void advance(const unsigned* x, unsigned* out, int steps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned value = x[i];
    for (int step = 0; step < steps; step++) value = value * 1664525u + 1013904223u;
    out[i] = value;
}
