#include <cuda_fp16.h>

__global__ void halves(const float* x, const __half* y, __half factor, __half* out) {
    int i = threadIdx.x;
    __half rounded = __float2half(x[i]);
    out[3 * i] = rounded;
    out[3 * i + 1] = __hadd(rounded, y[i]);
    out[3 * i + 2] = __hmul(y[i], factor);
}
