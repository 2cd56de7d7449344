#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/extension.h>

using torch::Tensor;

__global__ void scale_kernel(const float *x, float *y, float by, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = by * x[i];  // ACCESS
}

void scale_into(const Tensor &x, Tensor &y, double by, int n) {
    scale_kernel<<<(n + 63) / 64, 64, 0, at::cuda::getCurrentCUDAStream()>>>(  // LAUNCH
        x.data_ptr<float>(), y.data_ptr<float>(), by, n);
}

Tensor scale(Tensor x, double by) {
    TORCH_CHECK(x.is_cuda(), "x is on ", x.device(), ", with ", x.sizes(), " of ", x.scalar_type());  // CHECK
    const at::cuda::OptionalCUDAGuard guard(device_of(x));
    auto y = torch::empty(x.sizes(), x.options());
    scale_into(x.contiguous(), y, by, x.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}

template <class T> using Matrix = torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits>;

template <class T> __global__ void row_sums_kernel(const Matrix<T> x, T *sums, int extra) {
    at::opmath_type<T> sum = 0;
    for (int j = 0; j < x.size(1); ++j) sum += x[threadIdx.x + extra][j];  // INDEXED
    sums[threadIdx.x] = sum;
}

Tensor row_sums(Tensor x, int extra) {
    auto sums = x.new_zeros({x.size(0)});
    AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "row_sums", ([&] {
        row_sums_kernel<scalar_t><<<1, x.size(0)>>>(
            x.packed_accessor32<scalar_t, 2, torch::RestrictPtrTraits>(), sums.data_ptr<scalar_t>(), extra);
    }));
    return sums;
}

__global__ void reverse_kernel(float *x) {
    __shared__ float tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    x[threadIdx.x] = tile[63 - threadIdx.x];  // RACE
}

__global__ void greet_kernel() { printf("kernel %d\n", threadIdx.x); }

std::vector<Tensor> algebra(Tensor a, Tensor b) {
    using namespace torch::indexing;
    int numbers[] = {4, 5};
    auto [largest, places] = a.max(1);
    Tensor changed = a.clone(), product = torch::empty({3, 3}, a.options());
    changed[0] = 7;
    changed[1] = b[2];
    changed.index_put_({2, Slice(1, None)}, -1.5);
    changed += 1;
    torch::mm_out(product, a, b.t());
    return {
        2 * a - b / 4 + 1, torch::sigmoid(a).sum({0}, true), a.sum(1, false, torch::kFloat64), largest, places, changed,
        product, torch::cat({a, b}, 1).view({-1, 2}), a.index({Ellipsis, Slice(None, None, 2)}), a.chunk(2, 1)[1],
        torch::where(a > 0, a, b), a.to(torch::kHalf), torch::full({2}, a[1][2].item<float>(), a.options()),
        torch::arange(1, 7, 2, torch::dtype(torch::kInt32).device(a.device())), torch::zeros({}, a.options()), a.std(0),
        torch::tensor({1.5, 2.5}).to(a.device()), a.clamp({}, 0.5), std::get<1>(a.sort(-1, true)), a.softmax(-1),
        torch::from_blob(numbers, {2}, torch::kInt32).to(a.device()),
    };
}

Tensor running_sums(Tensor x) {
    auto sums = torch::zeros_like(x);
    auto from = x.accessor<double, 1>(), to = sums.accessor<double, 1>();
    for (int64_t i : c10::irange(x.size(0))) to[i] = from[i] + (i ? to[i - 1] : 0);
    sums.mul_(2);
    from[0] = to[x.size(0) - 1];
    return sums;
}

auto mirror(std::optional<Tensor> x, at::IntArrayRef sizes, const std::string &text, std::map<std::string, double> table,
            torch::Dtype type, bool flag) {
    return std::make_tuple(x, sizes.vec(), text + "!", table, type, !flag);
}

Tensor remember(c10::optional<Tensor> x) {
    static Tensor kept;
    if (x) kept = *x;
    if (kept.defined()) scale_into(kept, kept, 2, kept.numel());
    return kept;
}

float misbehave(const std::string &how, Tensor x) {
    if (how == "read") return *x.data_ptr<float>();  // DEREFERENCE
    if (how == "exit") exit(3);
    if (how == "loop") for (volatile bool ever = puts("looping"); ever;);
    if (how == "throw") throw std::invalid_argument("not so");
    if (how == "size") return x.size(5);
    if (how == "view") x.view({7, 7});  // VIEW
    if (how == "mix") x + torch::ones({x.size(0)});
    if (how == "handled") return scale_into(x, x, 1, 0), cudaGetLastError();
    for (int i = 0; how == "many" && i < 100; ++i) scale_into(x, x, 2, 4);
    return x[0].item<float>();
}

Tensor lacking(Tensor x) { return torch::special::zeta(x, x); }  // LACK

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
    m.doc() = "For the tests.";
    m.attr("TILE") = 64;
    m.def("scale", &scale, "Multiplies.", py::arg("x"), py::arg("by") = 2.0);
    m.def("scale_into", &scale_into);
    m.def("row_sums", &row_sums, py::arg("x"), py::arg("extra") = 0);
    m.def("reverse", [](Tensor x) {
        scale_into(x, x, 1, 64);
        reverse_kernel<<<1, 64>>>(x.data_ptr<float>());
    });
    m.def("greet", [] {
        std::cout << "host" << std::endl;
        greet_kernel<<<1, 2>>>();
    });
    m.def("kind", [](int64_t) { return "int"; });
    m.def("kind", [](double) { return "float"; });
    m.def("algebra", &algebra).def("running_sums", &running_sums).def("mirror", &mirror).def("remember", &remember);
    m.def("misbehave", &misbehave).def("lacking", &lacking);
}

TORCH_LIBRARY(nbgpu_tests, m) {
    m.def("scale(Tensor x, float by=3) -> Tensor");
    m.def("running_sums", &running_sums);
}
TORCH_LIBRARY_IMPL(nbgpu_tests, CUDA, m) { m.impl("scale", &scale); }
