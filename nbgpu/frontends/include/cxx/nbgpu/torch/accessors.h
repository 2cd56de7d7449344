// Indexing with strides, on the host and in kernels.
#pragma once
#pragma clang system_header

namespace at {
template <class T> struct DefaultPtrTraits { using PtrType = T *; };
template <class T> struct RestrictPtrTraits { using PtrType = T *; };

// Each holds its own sizes and strides, so one class serves as the packed kind too.
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
class GenericPackedTensorAccessor {
  public:
    template <class I> __NBGPU_FN GenericPackedTensorAccessor(T *data, const I *sizes, const I *strides)
        : GenericPackedTensorAccessor(data, sizes, strides, std::make_index_sequence<N>()) {}

    __NBGPU_FN T *data() const { return __data; }
    __NBGPU_FN Index size(Index dim) const { return __sizes[dim]; }
    __NBGPU_FN Index stride(Index dim) const { return __strides[dim]; }
    __NBGPU_FN decltype(auto) operator[](Index index) const {
        T *place = __data + __strides[0] * index;
        if constexpr (N == 1) return *place;
        else return GenericPackedTensorAccessor<T, N - 1, Traits, Index>(place, __sizes + 1, __strides + 1);
    }

  private:
    template <class I, size_t... Dim>
    __NBGPU_FN GenericPackedTensorAccessor(T *data, const I *sizes, const I *strides, std::index_sequence<Dim...>)
        : __data(data), __sizes{(Index)sizes[Dim]...}, __strides{(Index)strides[Dim]...} {}

    T *__data;  // Named as in a library, so that a fault names the kernel's parameter.
    Index __sizes[N], __strides[N];
};

#define _X(name) \
    template <class T, size_t N, template <class> class Traits = DefaultPtrTraits, class Index = int64_t> \
    using name = GenericPackedTensorAccessor<T, N, Traits, Index>;
_X(TensorAccessor) _X(PackedTensorAccessor)
#undef _X
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<T, N, Traits, int32_t>;
template <class T, size_t N, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<T, N, Traits, int64_t>;
}
