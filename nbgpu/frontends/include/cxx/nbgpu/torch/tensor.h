// A tensor is one of Python's. Its shape and its address are known here, and PyTorch itself is asked for all else.
#pragma once
#pragma clang system_header

namespace __nbgpu::torch {
struct Value;
extern const Value absent;

struct TensorFacts {
    int64_t handle;
    c10::ScalarType type;
    bool is_cuda, is_contiguous, requires_grad;
    char *address;  // Null until it is asked for.
    int64_t storage_offset;
    std::vector<int64_t> sizes, strides;
};
}

// An operator takes any values, and Python matches them with its schemas.
#define __NBGPU_VALUE const __nbgpu::torch::Value &
#define __NBGPU_PARAMETERS(X) X(b), X(c), X(d), X(e), X(f), X(g), X(h), X(i), X(j)
#define __NBGPU_OPTIONAL(name) __NBGPU_VALUE name = __nbgpu::torch::absent

namespace at {
class Tensor;
using TensorList = ArrayRef<Tensor>;
using TensorBase = Tensor;
}
namespace __nbgpu::torch {
using Tensors = std::vector<at::Tensor>;
using Pair = std::tuple<at::Tensor, at::Tensor>;
using Triple = std::tuple<at::Tensor, at::Tensor, at::Tensor>;
}

namespace at {
class Tensor {
  public:
    Tensor() = default;
    Tensor(const Tensor &) = default;
    Tensor(Tensor &&) = default;
    Tensor &operator=(const Tensor &) & = default;
    Tensor &operator=(Tensor &&) & = default;
    // As in `x[0] = 1`.
    void operator=(const Tensor &source) &&;
    void operator=(Tensor &&source) &&;
    void operator=(const Scalar &value) &&;

    bool defined() const { return !!__facts; }
    void reset() { __facts.reset(); }
    bool is_same(const Tensor &other) const { return __facts == other.__facts; }

    IntArrayRef sizes() const { return facts().sizes; }
    IntArrayRef strides() const { return facts().strides; }
    int64_t size(int64_t dim) const;
    int64_t stride(int64_t dim) const;
    int64_t dim() const { return facts().sizes.size(); }
    int64_t ndimension() const { return dim(); }
    int64_t numel() const;
    int64_t storage_offset() const { return facts().storage_offset; }
    int64_t element_size() const { return elementSize(scalar_type()); }
    size_t itemsize() const { return element_size(); }
    size_t nbytes() const { return numel() * element_size(); }
    bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
    bool is_same_size(const Tensor &other) const { return sizes() == other.sizes(); }

    ScalarType scalar_type() const { return facts().type; }
    caffe2::TypeMeta dtype() const { return caffe2::TypeMeta(scalar_type()); }
    bool is_floating_point() const { return isFloatingType(scalar_type()); }
    bool is_complex() const { return isComplexType(scalar_type()); }
    bool is_cuda() const { return defined() && __facts->is_cuda; }
    bool is_cpu() const { return defined() && !__facts->is_cuda; }
    bool is_sparse() const { return false; }
    bool requires_grad() const { return facts().requires_grad; }
    Device device() const { return facts().is_cuda ? Device(kCUDA, 0) : Device(kCPU); }
    int64_t get_device() const { return device().index(); }
    Layout layout() const { return kStrided; }
    TensorOptions options() const;
    DeprecatedTypeProperties type() const { return {options()}; }
    std::string toString() const { return type().toString(); }

    void *data_ptr() const;
    void *mutable_data_ptr() const { return data_ptr(); }
    const void *const_data_ptr() const { return data_ptr(); }
    template <class T> T *data_ptr() const { return (T *)typed(CppTypeToScalarType<std::remove_const_t<T>>::value); }
    template <class T> T *mutable_data_ptr() const { return data_ptr<T>(); }
    template <class T> const T *const_data_ptr() const { return data_ptr<T>(); }
    template <class T> T *data() const { return data_ptr<T>(); }

#define _X(name, I) \
    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = I> \
    GenericPackedTensorAccessor<T, N, Traits, Index> name() const { \
        require_accessor(N, sizeof(Index)); \
        return {data_ptr<T>(), sizes().data(), strides().data()}; \
    }
    _X(accessor, int64_t) _X(packed_accessor32, int32_t) _X(packed_accessor64, int64_t) _X(packed_accessor, int64_t)
    _X(generic_packed_accessor, int64_t)
#undef _X

    Scalar item() const;
    template <class T> T item() const { return item().to<T>(); }
    Tensor operator[](__NBGPU_VALUE index) const;
    Tensor operator-() const;
    Tensor operator~() const;
#define _X(op) const Tensor &operator op(__NBGPU_VALUE other) const;
    _X(+=) _X(-=) _X(*=) _X(/=) _X(&=) _X(|=) _X(^=)
#undef _X

    // With a dimension these give indices too.
#define _X(name) \
    Tensor name() const; \
    __nbgpu::torch::Pair name(int64_t dim, bool keepdim = false) const; \
    Tensor name(const Tensor &other) const;
    _X(max) _X(min) _X(median)
#undef _X

#define _FUNCTION(Result, name)
#define _FACTORY(Result, name)
#define _METHOD(Result, name) inline Result name(__NBGPU_PARAMETERS(__NBGPU_OPTIONAL)) const;
#include "operators.inc"

    std::shared_ptr<__nbgpu::torch::TensorFacts> __facts;

  private:
    __nbgpu::torch::TensorFacts &facts() const;
    void *typed(ScalarType type) const;
    void require_accessor(size_t dims, size_t index_size) const;
};
std::ostream &operator<<(std::ostream &stream, const Tensor &tensor);

namespace indexing {
constexpr std::nullopt_t None = std::nullopt;
constexpr struct EllipsisIndexType {} Ellipsis;
struct Slice {
    Slice(optional<int64_t> start = None, optional<int64_t> stop = None, optional<int64_t> step = None)
        : parts{start, stop, step} {}
    optional<int64_t> parts[3];
};
using TensorIndex = __nbgpu::torch::Value;
}
}
