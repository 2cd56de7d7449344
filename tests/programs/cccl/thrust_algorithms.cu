#include <thrust/execution_policy.h>
#include <thrust/host_vector.h>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/universal_vector.h>

#include "agree.h"

__constant__ int offset = 5;

struct square {
    __host__ __device__ long operator()(int x) const { return (long)x * x; }
};

__global__ void sort_rows(int *rows) {
    int *row = rows + 8 * threadIdx.x;
    if (threadIdx.x % 2) thrust::sort(thrust::seq, row, row + 8);
    else thrust::sort(thrust::device, row, row + 8);
}

int main() {
    const int n = 50000;
    const std::vector<int> x = numbers(n, 1000);
    std::vector<int> wanted(n), sorted = x;
    std::sort(sorted.begin(), sorted.end());
    thrust::device_vector<int> keys(x.begin(), x.end()), out(n);

    thrust::inclusive_scan(keys.begin(), keys.end(), out.begin());
    std::partial_sum(x.begin(), x.end(), wanted.begin());
    agree("inclusive_scan", fetched(out) == wanted);

    auto squares = thrust::make_transform_iterator(thrust::counting_iterator<int>(1), square());
    agree("reduce of fancy iterators", thrust::reduce(thrust::device, squares, squares + n) == n * (n + 1L) * (2 * n + 1) / 6);

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    thrust::sort(thrust::cuda::par.on(stream), keys.begin(), keys.end());
    agree("sort on a stream", fetched(keys) == sorted);

    auto ends = thrust::reduce_by_key(keys.begin(), keys.end(), thrust::make_constant_iterator(1),
                                      thrust::make_discard_iterator(), out.begin());
    out.resize(ends.second - out.begin());
    wanted.assign(1000, 0);
    for (int key : x) ++wanted[key];
    agree("reduce_by_key", fetched(out) == wanted);

    thrust::universal_vector<int> shared(x.begin(), x.end());
    auto pairs = thrust::make_zip_iterator(shared.begin(), thrust::counting_iterator<int>(0));
    int factor = 3;
    thrust::transform(thrust::device, pairs, pairs + n, shared.begin(), [=] __host__ __device__(thrust::tuple<int, int> pair) {
        return thrust::get<0>(pair) * factor + thrust::get<1>(pair);
    });
    agree("a lambda over a universal_vector", shared[0] == 3 * x[0] && shared[n - 1] == 3 * x[n - 1] + n - 1);

    const int seven = 7;
    cudaMemcpyToSymbol(offset, &seven, sizeof seven);
    thrust::for_each(keys.begin(), keys.end(), [] __device__(int &key) { key += offset; });
    agree("a lambda that reads a variable", keys.back() == sorted.back() + 7);

    thrust::host_vector<int> on_host(x.begin(), x.begin() + 256);
    keys = on_host;
    sort_rows<<<1, 32>>>(thrust::raw_pointer_cast(keys.data()));
    for (auto row = on_host.begin(); row != on_host.end(); row += 8) thrust::sort(thrust::host, row, row + 8);
    wanted = fetched(keys);
    agree("seq and device in a kernel, and host", std::equal(wanted.begin(), wanted.end(), on_host.begin()) && std::is_sorted(&wanted[8], &wanted[16]));
}
