#include <cuda_fp16.h>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>
#include <nv/target>

#include "agree.h"

__host__ __device__ int side() { NV_IF_ELSE_TARGET(NV_IS_DEVICE, (return 1;), (return 0;)); }

struct odd_on_device {
    __host__ __device__ bool operator()(int x) const { return x % 2 == side(); }
};

template <class T> T *raw(thrust::device_vector<T> &vector) { return thrust::raw_pointer_cast(vector.data()); }

template <class F> void with_scratch(F algorithm) {
    void *scratch = nullptr;
    size_t size = 0;
    algorithm(scratch, size);
    cudaMalloc(&scratch, size);
    algorithm(scratch, size);
    cudaFree(scratch);
}

int main() {
    const int n = 40000;
    const std::vector<int> x = numbers(n, 256);
    thrust::device_vector<int> in(x.begin(), x.end()), out(n), count(1), bins(256);

    with_scratch([&](void *scratch, size_t &size) {
        cub::DeviceSelect::If(scratch, size, raw(in), raw(out), raw(count), n, odd_on_device());
    });
    out.resize(count[0]);
    std::vector<int> wanted;
    std::copy_if(x.begin(), x.end(), std::back_inserter(wanted), [](int number) { return number % 2 != side(); });
    agree("DeviceSelect, and nv/target", fetched(out) == wanted);

    with_scratch([&](void *scratch, size_t &size) {
        cub::DeviceHistogram::HistogramEven(scratch, size, raw(in), raw(bins), 257, 0, 256, n);
    });
    wanted.assign(256, 0);
    for (int number : x) ++wanted[number];
    agree("DeviceHistogram", fetched(bins) == wanted);

    std::vector<__half> halves;
    for (int i = 0; i < 500; ++i) halves.push_back(__float2half((x[i] - 128) / 4.0f));
    thrust::device_vector<__half> keys(halves.begin(), halves.end()), sorted(500);
    with_scratch([&](void *scratch, size_t &size) {
        cub::DeviceRadixSort::SortKeys(scratch, size, raw(keys), raw(sorted), 500);
    });
    std::sort(halves.begin(), halves.end(), [](__half a, __half b) { return __half2float(a) < __half2float(b); });
    agree("DeviceRadixSort of halves", fetched(sorted) == halves);
}
