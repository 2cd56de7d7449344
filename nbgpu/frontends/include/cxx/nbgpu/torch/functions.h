// PyTorch's operators, as functions, as methods and as C++'s own.
#pragma once
#pragma clang system_header

namespace at {
#define _NAMED(name) name
#define _GIVEN(name) __NBGPU_VALUE name
#define _BODY(Result, name, first) { return __nbgpu::torch::operate<Result>(name, first, __NBGPU_PARAMETERS(_NAMED)); }
// A function's first parameter is a tensor wherever it can be, so that `exp(x)` of a number never comes here.
#define _FUNCTION(Result, name) \
    inline Result name(const Tensor &a, __NBGPU_PARAMETERS(__NBGPU_OPTIONAL)) _BODY(Result, #name, a)
#define _FACTORY(Result, name) \
    inline Result name(__NBGPU_VALUE a, __NBGPU_PARAMETERS(__NBGPU_OPTIONAL)) _BODY(Result, #name, a)
#define _METHOD(Result, name) inline Result Tensor::name(__NBGPU_PARAMETERS(_GIVEN)) const _BODY(Result, "." #name, *this)
#include "operators.inc"
#undef _NAMED
#undef _GIVEN
#undef _BODY

#define _X(name) \
    inline Tensor name(const Tensor &a) { return a.name(); } \
    inline Tensor name(const Tensor &a, const Tensor &b) { return a.name(b); } \
    inline __nbgpu::torch::Pair name(const Tensor &a, int64_t dim, bool keepdim = false) { return a.name(dim, keepdim); }
_X(max) _X(min) _X(median)
#undef _X

#define _X(op) \
    Tensor operator op(const Tensor &a, const Tensor &b); \
    Tensor operator op(const Tensor &a, const Scalar &b); \
    Tensor operator op(const Scalar &a, const Tensor &b);
_X(+) _X(-) _X(*) _X(/) _X(%) _X(&) _X(|) _X(^) _X(<) _X(<=) _X(>) _X(>=) _X(==) _X(!=)
#undef _X

inline Tensor pow(const Scalar &a, const Tensor &b) { return __nbgpu::torch::operate<Tensor>("pow", a, b); }
inline int64_t numel(const Tensor &tensor) { return tensor.numel(); }
inline int64_t size(const Tensor &tensor, int64_t dim) { return tensor.size(dim); }
inline bool is_floating_point(const Tensor &tensor) { return tensor.is_floating_point(); }
inline optional<Device> device_of(const Tensor &tensor) { return tensor.defined() ? optional(tensor.device()) : nullopt; }
inline optional<Device> device_of(const optional<Tensor> &tensor) { return tensor ? device_of(*tensor) : nullopt; }
template <class T> __NBGPU_FN T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T> __NBGPU_FN T round_up(T a, T b) { return ceil_div(a, b) * b; }

// Python's tensors cannot lie in the extension's memory, so all that can be done with this one is to copy it.
struct __Blob {
    const void *data;
    std::vector<int64_t> sizes;
    TensorOptions options;

    Tensor clone() const {
        Tensor copy = empty(sizes, options);
        C10_CUDA_CHECK(cudaMemcpy(copy.data_ptr(), data, copy.nbytes(), cudaMemcpyDefault));
        return copy;
    }
    Tensor to(__NBGPU_PARAMETERS(__NBGPU_OPTIONAL)) const { return clone().to(b, c, d, e, f); }
    Tensor cuda() const { return clone().cuda(); }
    template <bool IsThere = false> operator Tensor() const {
        static_assert(IsThere, "nbgpu's stand-in for PyTorch can only copy what `from_blob` gives: add `.clone()`");
    }
};
inline __Blob from_blob(const void *data, IntArrayRef sizes, TensorOptions options = {}) { return {data, sizes.vec(), options}; }

// The host's loops run on one thread.
template <class Body> void parallel_for(int64_t begin, int64_t end, int64_t, const Body &body) {
    if (begin < end) body(begin, end);
}
inline int get_num_threads() { return 1; }
inline int get_thread_num() { return 0; }

struct GradMode {
    static bool is_enabled() { return __nbgpu::torch::operate<bool>("is_grad_enabled"); }
    static void set_enabled(bool enabled) { __nbgpu::torch::operate<void>("set_grad_enabled", enabled); }
};
class AutoGradMode {
    bool before_ = GradMode::is_enabled();

  public:
    AutoGradMode(bool enabled) { GradMode::set_enabled(enabled); }
    ~AutoGradMode() { GradMode::set_enabled(before_); }
};
struct NoGradGuard : AutoGradMode {
    NoGradGuard() : AutoGradMode(false) {}
};
}

namespace torch::autograd {
using Variable = Tensor;
}
