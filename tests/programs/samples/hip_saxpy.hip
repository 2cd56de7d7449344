#include <hip/hip_runtime.h>
#include <stdio.h>

#define HIP_CHECK(call) if (hipError_t status = call) return fprintf(stderr, "%s\n", hipGetErrorString(status))

template <typename T, int Step> __global__ void saxpy(T a, const T *x, T *y) {
    int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
    y[i] += a * x[i] * Step;
}

int main() {
    float *host, *x, *y;
    HIP_CHECK(hipHostMalloc(&host, 64 * sizeof(float), hipHostMallocDefault));
    HIP_CHECK(hipMalloc(&x, 64 * sizeof(float)));
    HIP_CHECK(hipMalloc((void **)&y, 64 * sizeof(float)));
    for (int i = 0; i < 64; i++) host[i] = i;
    HIP_CHECK(hipMemcpy(x, host, 64 * sizeof(float), hipMemcpyHostToDevice));
    HIP_CHECK(hipMemcpyDtoD(y, x, 64 * sizeof(float)));
    hipLaunchKernelGGL(HIP_KERNEL_NAME(saxpy<float, 2>), dim3(2), dim3(32), 0, 0, 1.5f, x, y);
    hipLaunchKernelGGL((saxpy<float, 1>), 1, 64, 0, hipStreamDefault, 1.0f, x, y);
    HIP_CHECK(hipGetLastError());
    HIP_CHECK(hipMemcpy(host, y, 64 * sizeof(float), hipMemcpyDeviceToHost));
    printf("%g\n", host[63]);
    HIP_CHECK(hipHostFree(host));
}
/* prints:
315
*/
