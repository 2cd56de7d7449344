// HIP's vector types, which unlike CUDA's have constructors and element-wise operators.
#pragma once

#define __NBGPU_VECTOR_FN __attribute__((host, device, nodebug)) inline

template <class T, unsigned N> struct __nbgpu_members;
template <class T> struct __nbgpu_members<T, 1> { T x; };
template <class T> struct alignas(2 * sizeof(T)) __nbgpu_members<T, 2> { T x, y; };
template <class T> struct __nbgpu_members<T, 3> { T x, y, z; };
template <class T> struct alignas(4 * sizeof(T)) __nbgpu_members<T, 4> { T x, y, z, w; };

#define __NBGPU_EACH_OPERATOR(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^) X(<<) X(>>)

template <class T, unsigned N> struct HIP_vector_type : __nbgpu_members<T, N> {
    HIP_vector_type() = default;
    template <class... U, char (*)[sizeof...(U) == N && (N > 1) ? 1 : -1] = nullptr>
    __NBGPU_VECTOR_FN constexpr HIP_vector_type(U... values) : __nbgpu_members<T, N>{static_cast<T>(values)...} {}
    template <class U, char (*)[__is_convertible(U, T) ? 1 : -1] = nullptr>
    __NBGPU_VECTOR_FN constexpr explicit HIP_vector_type(U value) : __nbgpu_members<T, N>{} {
        for (unsigned i = 0; i < N; ++i) (*this)[i] = value;
    }

    __NBGPU_VECTOR_FN constexpr T &operator[](unsigned i) {
        if constexpr (N > 3) if (i == 3) return this->w;
        if constexpr (N > 2) if (i == 2) return this->z;
        if constexpr (N > 1) if (i == 1) return this->y;
        return (&this->x)[i];
    }
    __NBGPU_VECTOR_FN constexpr const T &operator[](unsigned i) const { return const_cast<HIP_vector_type &>(*this)[i]; }

#define __NBGPU_ASSIGN(op) \
    __NBGPU_VECTOR_FN HIP_vector_type &operator op##=(const HIP_vector_type &other) { \
        HIP_vector_type a = *this, b = other; /* whole, as a GPU accesses them and the profiler counts them */ \
        a.x op##= b.x; \
        if constexpr (N > 1) a.y op##= b.y; \
        if constexpr (N > 2) a.z op##= b.z; \
        if constexpr (N > 3) a.w op##= b.w; \
        return *this = a; \
    } \
    template <class U, char (*)[__is_convertible(U, T) ? 1 : -1] = nullptr> \
    __NBGPU_VECTOR_FN HIP_vector_type &operator op##=(U value) { return *this op##= HIP_vector_type(value); }
    __NBGPU_EACH_OPERATOR(__NBGPU_ASSIGN)
#undef __NBGPU_ASSIGN

    __NBGPU_VECTOR_FN HIP_vector_type operator-() const { return HIP_vector_type(*this) *= -1; }
    __NBGPU_VECTOR_FN HIP_vector_type operator~() const { return HIP_vector_type(*this) ^= -1; }
    __NBGPU_VECTOR_FN HIP_vector_type &operator++() { return *this += 1; }
    __NBGPU_VECTOR_FN HIP_vector_type &operator--() { return *this -= 1; }
    __NBGPU_VECTOR_FN HIP_vector_type operator++(int) { HIP_vector_type old = *this; ++*this; return old; }
    __NBGPU_VECTOR_FN HIP_vector_type operator--(int) { HIP_vector_type old = *this; --*this; return old; }
};

#define __NBGPU_BINARY(op) \
    template <class T, unsigned N> \
    __NBGPU_VECTOR_FN HIP_vector_type<T, N> operator op(HIP_vector_type<T, N> a, HIP_vector_type<T, N> b) { return a op##= b; } \
    template <class T, unsigned N, class U, char (*)[__is_convertible(U, T) ? 1 : -1] = nullptr> \
    __NBGPU_VECTOR_FN HIP_vector_type<T, N> operator op(HIP_vector_type<T, N> a, U b) { return a op##= b; } \
    template <class T, unsigned N, class U, char (*)[__is_convertible(U, T) ? 1 : -1] = nullptr> \
    __NBGPU_VECTOR_FN HIP_vector_type<T, N> operator op(U a, HIP_vector_type<T, N> b) { return HIP_vector_type<T, N>(a) op##= b; }
__NBGPU_EACH_OPERATOR(__NBGPU_BINARY)
#undef __NBGPU_BINARY

template <class T, unsigned N> __NBGPU_VECTOR_FN bool operator==(HIP_vector_type<T, N> a, HIP_vector_type<T, N> b) {
    for (unsigned i = 0; i < N; ++i)
        if (a[i] != b[i]) return false;
    return true;
}
template <class T, unsigned N> __NBGPU_VECTOR_FN bool operator!=(HIP_vector_type<T, N> a, HIP_vector_type<T, N> b) { return !(a == b); }
