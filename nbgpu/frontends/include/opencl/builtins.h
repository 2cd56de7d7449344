// The bodies of OpenCL C's built-in functions, as C++ templates over clang's vector types.
// clang has checked each call against the real overloads, so these need not constrain their arguments.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong, size_t;
typedef _Float16 half;
#include "vector_types.h"

#define __NBGPU_FN inline
#define __NBGPU_LIBC extern "C"
#define __NBGPU_PRIMITIVE extern "C"
#define __NBGPU_BUILTIN extern "C" const
#include <primitives.h>
#include <scalar_math.h>

#include "memory_model.h"

constexpr int rte = __nbgpu::nearest, rtz = __nbgpu::toward_zero, rtp = __nbgpu::upward, rtn = __nbgpu::downward;
constexpr int unstated = -1;

namespace cl {

template <class T> struct shape { using item = T; static constexpr int width = 1; };
template <class T, int N> struct shape<T __attribute__((ext_vector_type(N)))> {
    using item = T;
    static constexpr int width = N;
};
template <class T, int N> struct vector_of { typedef T type __attribute__((ext_vector_type(N))); };
template <class T> struct vector_of<T, 1> { using type = T; };

template <class T> using item = typename shape<T>::item;
template <class T> constexpr int width = shape<T>::width;
template <class T, int N> using vector = typename vector_of<T, N>::type;
template <class T> constexpr bool real = __is_floating_point(item<T>);
template <class T> constexpr int bits = 8 * sizeof(T);
template <class T> constexpr T highest = T(-1) < 0 ? ~0ul >> (65 - bits<T>) : T(-1);
template <class T> constexpr T lowest = T(-1) < 0 ? -highest<T> - 1 : 0;

template <int Bytes> struct integer;
template <> struct integer<1> { using with_sign = char; using without = uchar; };
template <> struct integer<2> { using with_sign = short; using without = ushort; };
template <> struct integer<4> { using with_sign = int; using without = uint; };
template <> struct integer<8> { using with_sign = long; using without = ulong; };
template <class T> using signed_like = typename integer<sizeof(T)>::with_sign;
template <class T> using unsigned_like = typename integer<sizeof(T)>::without;

// A scalar stands for the same value in every position.
template <class T> item<T> at(T value, int i) {
    if constexpr (width<T> == 1) return value;
    else return value[i];
}

template <int N, class F> auto generate(F element) {
    if constexpr (N == 1) return element(0);
    else {
        vector<decltype(element(0)), N> result = {};
        for (int i = 0; i < N; ++i) result[i] = element(i);
        return result;
    }
}

template <class F, class... A> auto each(F function, A... a) {
    constexpr int widest = [] { int n = 1; ((n = width<A> > n ? width<A> : n), ...); return n; }();
    if constexpr (widest == 1) return function(a...);
    else return generate<widest>([=](int i) { return function(at(a, i)...); });
}

// Defines a function by its value for one element, where T is the first argument's type.
#define ELEMENTWISE(name, Result, parameters, ...) \
    template <class First, class... A> auto name(First first, A... rest) { \
        using T = item<First>; \
        return each([] parameters -> Result { return __VA_ARGS__; }, first, rest...); \
    }
#define UNARY(name, ...) ELEMENTWISE(name, T, (auto x), __VA_ARGS__)
#define BINARY(name, ...) ELEMENTWISE(name, T, (auto x, auto y), __VA_ARGS__)
#define TERNARY(name, ...) ELEMENTWISE(name, T, (auto x, auto y, auto z), __VA_ARGS__)

#include "builtins_math.h"
#include "builtins_integer.h"
#include "builtins_memory.h"

// For the headers that ports share.
#define __device__
#define CHECK(condition, mistake) if (!(condition)) __nbgpu_assertion_failed(mistake)

#ifdef NEEDS_ATOMICS
#include "builtins_atomics.h"
#endif
#ifdef NEEDS_IMAGES
#include "builtins_images.h"
#endif
#ifdef __NBGPU_WARP_SIZE
#include "builtins_groups.h"
#endif

}  // namespace cl
