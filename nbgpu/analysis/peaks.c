/* The kernels that measure a device's peaks, as CUDA, HIP or OpenCL C. */
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel
#define GLOBAL __global
#define INDEX get_global_id(0)
#else
#define KERNEL __global__
#define GLOBAL
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
#endif

KERNEL void move(GLOBAL const float4 *source, GLOBAL float4 *target) { target[INDEX] = source[INDEX]; }

/* The chains do not depend on each other, so they fill a processor's vector units as well as a GPU's lanes. */
KERNEL void multiply_add(GLOBAL float *target, int rounds) {
    float values[CHAINS], sum = 0;
    for (int i = 0; i < CHAINS; ++i) values[i] = (float)(INDEX + i);
    for (int round = 0; round < rounds; ++round)
        for (int i = 0; i < CHAINS; ++i) values[i] = values[i] * 0.5f + 1.0f;
    for (int i = 0; i < CHAINS; ++i) sum += values[i];
    target[INDEX] = sum;
}
