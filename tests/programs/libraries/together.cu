// The libraries among kernels, streams, graphs and each kind of memory.
#include <cublas_v2.h>
#include <cufft.h>
#include <curand_kernel.h>
#include <stdio.h>

__managed__ float total;

// The host's calls take each number from the next of their subsequences.
template <class State> __global__ void differ(const float *drawn, int lanes, int each, int *count) {
    for (int i = 0; i < 400000; i += 49999) {
        State state;
        curand_init(7, i / each % lanes, i / each / lanes * each + i % each, &state);
        *count += drawn[i] != curand_uniform(&state);
    }
}

template <class State> void compare(curandRngType_t type, int lanes, int each) {
    float *drawn;
    int *count;
    cudaMalloc(&drawn, 400000 * sizeof(float)), cudaMallocManaged(&count, sizeof(int));
    *count = 0;
    curandGenerator_t generator;
    curandCreateGenerator(&generator, type), curandSetPseudoRandomGeneratorSeed(generator, 7);
    curandGenerateUniform(generator, drawn, 1001), curandGenerateUniform(generator, drawn + 1001, 400000 - 1001);
    differ<State><<<1, 1>>>(drawn, lanes, each, count);
    cudaDeviceSynchronize();
    printf("%d differ\n", *count);
}

__global__ void narrow(const float *x, half *y) { y[threadIdx.x] = x[threadIdx.x]; }

int main() {
    compare<curandState>(CURAND_RNG_PSEUDO_DEFAULT, 4096, 1);
    compare<curandStateMRG32k3a>(CURAND_RNG_PSEUDO_MRG32K3A, 81920, 1);
    compare<curandStatePhilox4_32_10_t>(CURAND_RNG_PSEUDO_PHILOX4_32_10, 65536, 4);

    float *x, *y, two = 2, zero = 0, registered[4] = {1, 1, 1, 1};
    half *narrowed;
    cudaMallocHost((void **)&x, 16), cudaMallocManaged(&y, 16), cudaMalloc(&narrowed, 8);
    cudaHostRegister(registered, 16, cudaHostRegisterMapped);
    for (int i = 0; i < 4; i++) x[i] = i;
    cudaStream_t stream;
    cublasHandle_t handle;
    cufftHandle plan;
    cudaStreamCreate(&stream), cublasCreate(&handle), cufftPlan1d(&plan, 2, CUFFT_C2C, 1);
    cublasSetStream(handle, stream), cufftSetStream(plan, stream);

    cudaGraph_t graph;
    cudaGraphExec_t instance;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cublasSaxpy(handle, 4, &two, registered, 1, x, 1);
    cufftExecC2C(plan, (cufftComplex *)x, (cufftComplex *)x, CUFFT_FORWARD);
    narrow<<<1, 4, 0, stream>>>(x, narrowed);
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &two, narrowed, CUDA_R_16F, 2, narrowed, CUDA_R_16F, 2, &zero,
                 y, CUDA_R_32F, 2, CUDA_R_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
    cublasSasum(handle, 4, y, 1, &total);
    cudaStreamEndCapture(stream, &graph), cudaGraphInstantiateWithFlags(&instance, graph, 0);
    two = 100;  // The graph has its own copy.
    printf("captured: %g\n", x[3]);
    for (int i = 0; i < 2; i++) {
        cudaGraphLaunch(instance, stream), cudaStreamSynchronize(stream);
        printf("%g %g %g %g, %g\n", x[0], x[1], x[2], x[3], total);
    }
    puts(cublasGetStatusName(cublasDestroy(handle)) + sizeof "BLAS");
}
