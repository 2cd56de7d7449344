#include <stdio.h>

struct Managed {
    void *operator new(size_t size) { void *memory; cudaMallocManaged(&memory, size); return memory; }
    void operator delete(void *memory) { cudaFree(memory); }
};
struct Box : Managed { float values[4]; };
struct Square { __host__ __device__ float operator()(float x) const { return x * x; } };

template <class F> __global__ void map(Box &box, F function) { box.values[threadIdx.x] = function(box.values[threadIdx.x]); }
namespace { __global__ void number(Box *box, bool backwards, char first) { box->values[backwards ? 3 - threadIdx.x : threadIdx.x] = first + threadIdx.x; } }

int main() {
    Box *box = new Box;
    float offset = 0.5f;
    number<<<1, 4>>>(box, true, 1);
    map<<<1, 4>>>(*box, Square());
    map<<<1, 4>>>(*box, [=] __device__(float x) { return x + offset; });
    map<<<1, 4>>>(*box, [] __device__(float x) { return -x; });
    cudaDeviceSynchronize();
    printf("%g %g %g\n", box->values[0], box->values[3], Square()(3));
    delete box;
}
/* prints:
-16.5 -1.5 9
*/
