"""A small project, with the habits of real ones."""

FILES = {
    "Makefile": """\
# Needs nvcc, and -arch=sm_70 or later.
CUDA_HOME ?= /usr/local/cuda
NVCC = $(CUDA_HOME)/bin/nvcc
FLAGS = -O2 -arch=sm_70 -gencode arch=compute_80,code=sm_80 \\
\t-Xcompiler "-Wall,-fPIC" --use_fast_math -Xptxas -v -Iinclude

solver: src/main.o src/steps.o src/report.o
\tg++ $^ -o $@ -L$(CUDA_HOME)/lib64 -lcudart -lcublas -lm
%.o: %.cu
\t$(NVCC) $(FLAGS) -c $< -o $@
unpack:
\tgzip -dc data.gz
""",
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.18)
project(solver LANGUAGES C CXX CUDA)
set(CMAKE_CUDA_ARCHITECTURES 70 80)
set(CMAKE_CUDA_STANDARD 17)
find_package(CUDAToolkit REQUIRED)
add_executable(solver src/main.cu src/steps.cu src/report.c)
target_include_directories(solver PRIVATE include)
target_compile_options(solver PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)
target_link_libraries(solver PRIVATE CUDA::cudart)
""",
    "include/solver.cuh": """\
#pragma once
#include <cuda_runtime.h>
#include <stdio.h>
#define cudaCheck(call) if (cudaError_t error = (call)) puts(cudaGetErrorString(error))

template <class T> __global__ void scale(T* x, T by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = x[i] * by + umin(i, 3u);
}
void smooth_in_place(float* field, int n);
""",
    "src/steps.cu": """\
#include "solver.cuh"

__constant__ float weights[3];

__global__ void smooth(const float* before, float* after, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) after[i] = weights[0] * before[max(i - 1, 0)] + weights[1] * before[i] + weights[2] * before[min(i + 1, n - 1)];
}

__global__ void never(int* x) { *x = 0; }

void smooth_in_place(float* field, int n) {
    float mine[] = {0.25f, 0.5f, 0.25f};
    cudaCheck(cudaMemcpyToSymbol(weights, mine, sizeof mine));
    for (int step = 0; step < 5; ++step) {
        smooth<<<(n + 63) / 64, 64>>>(field + step % 2 * n, field + (1 - step % 2) * n, n);
#ifdef TIMED
        cudaDeviceSynchronize();
#endif
    }
#ifdef TIMED
    puts("done");
#endif
}
""",
    "src/main.cu": """\
// The solver.

#include "solver.cuh"
extern "C" void report(float);

__global__ void total(const float* x, float* sum) {
    float v = x[blockIdx.x * blockDim.x + threadIdx.x];
    for (int step = warpSize / 2; step; step /= 2) v += __shfl_down_sync(0xffffffff, v, step);
    if (threadIdx.x % warpSize == 0) atomicAdd(sum, v);
}

int main() {
    float *field, *sum;
    cudaCheck(cudaMallocManaged(&field, 512 * sizeof(float)));
    cudaCheck(cudaMallocManaged(&sum, sizeof(float)));
    for (int i = 0; i < 512; ++i) field[i] = i * i % 17;
    *sum = 0;
    scale<<<4, 64>>>(field, 1.5f, 256);
    smooth_in_place(field, 256);
    total<<<2, 128>>>(field + 256, sum);
    cudaCheck(cudaDeviceSynchronize());
    report(*sum);
}
""",
    "src/report.c": """\
#include <stdio.h>
void report(sum)
double sum;
{ FILE* log = fopen("log.txt", "w"); fclose(log); puts("done"); }
""",
    "README.md": "Build it with `make`.\n",
}
DATA = bytes(range(256))


def write(folder, **changes):
    """`changes` replace pieces of text, in whichever file they are."""
    for name, text in FILES.items():
        for old, new in changes.values():
            text = text.replace(old, new)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "data.gz").write_bytes(DATA)
    return folder


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
