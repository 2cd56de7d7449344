#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <vector>

template <class T> std::shared_ptr<T> managed(size_t count) {
    T *memory = nullptr;
    if (cudaMallocManaged(&memory, count * sizeof(T)) != cudaSuccess) throw std::runtime_error("no memory");
    return {memory, [](T *pointer) { cudaFree(pointer), std::cout << "freed\n"; }};
}

struct Step { virtual ~Step() = default; virtual void run(int *x) const = 0; };
__global__ void square(int *x) { *x *= *x; }
struct Square : Step { void run(int *x) const override { square<<<1, 1>>>(x); } };

int main() {
    std::unique_ptr<Step> step = std::make_unique<Square>();
    try {
        auto x = managed<int>(1);
        *x = 12;
        dynamic_cast<Square &>(*step).run(x.get());
        cudaDeviceSynchronize();
        throw std::invalid_argument("got " + std::to_string(*x));
    } catch (const std::logic_error &error) {
        std::cout << error.what() << '\n';
    }
}
/* prints:
freed
got 144
*/
