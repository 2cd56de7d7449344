// nvcuda::wmma. A fragment is that of PTX's `mma.m16n8`, for each 16 by 8 part of the tile in turn.
// CUDA leaves the layout open; this one gives `x` the meaning that it has on cards since Ampere.
#pragma once
#pragma clang system_header

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <nbgpu/matrices.h>

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
enum layout_t { mem_row_major, mem_col_major };

namespace precision { struct tf32; }
namespace experimental {
namespace precision { struct u4; struct s4; struct b1; }
enum bmmaBitOp { bmmaBitOpXOR = 1, bmmaBitOpAND = 2 };
enum bmmaAccumulateOp { bmmaAccumulateOpPOPC = 1 };
}

}  // namespace nvcuda::wmma

namespace __nbgpu::wmma {
using namespace nvcuda::wmma;

// For each type of a factor: what holds it in a fragment and in memory, its bits, its format, and the tile's depth.
template <class> struct factor { static constexpr int bits = 32, depth = 0; };
#define __NBGPU_FACTOR(T, Held, Stored, Bits, Format, Depth) \
    template <> struct factor<T> { \
        using held = Held; \
        using stored = Stored; \
        static constexpr int bits = Bits, format = __NBGPU_##Format, depth = Depth; \
    };
__NBGPU_FACTOR(__half, __half, __half, 16, F16, 16)
__NBGPU_FACTOR(__nv_bfloat16, __nv_bfloat16, __nv_bfloat16, 16, BF16, 16)
__NBGPU_FACTOR(signed char, signed char, signed char, 8, S8, 16)
__NBGPU_FACTOR(unsigned char, unsigned char, unsigned char, 8, U8, 16)
__NBGPU_FACTOR(precision::tf32, float, float, 32, TF32, 8)
__NBGPU_FACTOR(double, double, double, 64, F64, 4)
__NBGPU_FACTOR(experimental::precision::s4, int, void, 4, S4, 32)
__NBGPU_FACTOR(experimental::precision::u4, unsigned, void, 4, U4, 32)
__NBGPU_FACTOR(experimental::precision::b1, unsigned, void, 1, B1_XOR, 128)
#undef __NBGPU_FACTOR

constexpr bool is_shape(int m, int n, int k) {
    return k == 16 ? m * n == 256 && (m == 8 || m == 16 || m == 32) : m == n && m == (k == 8 ? 16 : 8);
}
template <class T> constexpr bool is_sum(int k) {
    return __is_same(T, float) ? k == 16 || k == 8 : __is_same(T, __half) ? k == 16
         : __is_same(T, int) ? k == 16 || k == 32 || k == 128 : __is_same(T, double) && k == 4;
}

template <class T, class Held, int Count, int HeldCount = Count> struct alignas(8) items {
    enum { num_elements = Count, num_storage_elements = HeldCount };
    using element_type = T;
    using storage_element_type = Held;
    Held x[HeldCount];
};

// A lane has `words` of a factor that is `Extent` rows or columns wide. Those of half fill 16 items, over and over.
template <class T, int Extent, int Depth, int Count = __is_same(T, __half) ? 16 : Extent * Depth / 32>
struct factor_items : items<T, typename factor<T>::held, Count, (factor<T>::bits < 8 ? 1 : Count)> {
    static constexpr int in_word = factor<T>::bits < 32 ? 32 / factor<T>::bits : 1, steps = Depth / 4 / in_word;
    static constexpr int words = Extent / 8 * steps;
};

template <class T, int Depth> __NBGPU_DEVICE_FN void enter() {
    if constexpr (__NBGPU_WARP_SIZE != 32)
        __NBGPU_REFUSE("with 64 lanes in a warp, `nvcuda::wmma` is not supported on the cpu device",
                       "it is made for 32: run it on `cpu`. AMD has rocWMMA, whose fragments have other sizes");
    if constexpr (__is_same(T, __nv_bfloat16)) __NBGPU_NEEDS(80, "`wmma` on bfloat16");
    else if constexpr (Depth == 8) __NBGPU_NEEDS(80, "`wmma` on tf32");
    else if constexpr (Depth == 4) __NBGPU_NEEDS(80, "`wmma` on doubles");
}

__NBGPU_DEVICE_FN void reach(const void *tile, unsigned long stride) {
    __nbgpu_tell(__NBGPU_TILE_START, (unsigned long)tile);
    __nbgpu_tell(__NBGPU_TILE_STRIDE, stride);
    meet();
}

// Where item `i` of an accumulator lies. A tile that is wider than high is worked on transposed.
template <int M, int N> __NBGPU_DEVICE_FN unsigned place(int i, unsigned stride, layout_t layout) {
    unsigned along = __nbgpu_lane / 4 + 8 * (i / 2 % 2) + (M == N ? 0 : 16 * (i / 4));
    unsigned across = __nbgpu_lane % 4 * 2 + i % 2 + (M == N ? 8 * (i / 4) : 0);
    return (layout == mem_row_major) == (M >= N) ? along * stride + across : across * stride + along;
}

template <int Count, class Fragment> __NBGPU_DEVICE_FN words some_words(const Fragment &fragment, int first) {
    words some = 0;
#pragma unroll
    for (int i = 0; i < Count; ++i) some[i] = ((const unsigned *)fragment.x)[first + i];
    return some;
}

// `Sum` is float or int.
template <int Format, class Sum, class D, class Left, class Right, class C>
__NBGPU_DEVICE_FN void multiply(D &d, const Left &left, const Right &right, const C &c, bool saturates) {
    constexpr int count = D::num_elements < 4 ? 2 : 4, steps = Left::steps;
    constexpr bool is_square = Left::words == Right::words;
#pragma unroll
    for (int part = 0; part < D::num_elements / count; ++part) {
        words a = some_words<steps * count / 2>(left, is_square ? 0 : part * 2 * steps);
        words b = some_words<steps>(right, is_square ? part * steps : 0);
        several<Sum, 4> sums = 0;
#pragma unroll
        for (int i = 0; i < count; ++i) sums[i] = c.x[part * count + i];
        if constexpr (__is_same(Sum, int)) sums = whole_product<Format, Format>(a, b, sums, saturates);
        else sums = product<Format, Format>(a, b, sums);
#pragma unroll
        for (int i = 0; i < count; ++i) {
            Sum sum = sums[i];
            if constexpr (__is_same(Sum, float)) {
                constexpr float most = __is_same(typename D::element_type, float) ? __FLT_MAX__ : 65504;
                if (saturates) sum = sum != sum ? 0 : fminf(fmaxf(sum, -most), most);
            }
            d.x[part * count + i] = sum;
        }
    }
}

}  // namespace __nbgpu::wmma

namespace nvcuda::wmma {

template <class Use, int M, int N, int K, class T, class Layout = void>
class fragment : public __nbgpu::wmma::factor_items<T, __is_same(Use, matrix_a) ? M : N, K> {
    static_assert(__nbgpu::wmma::is_shape(M, N, K) && __nbgpu::wmma::factor<T>::depth == K,
                  "wmma has 16x16x16, 32x8x16 and 8x32x16 for half, bfloat16 and bytes, 16x16x8 for tf32, "
                  "8x8x4 for double, 8x8x32 for 4 bits and 8x8x128 for one");
    static_assert(__is_same(Layout, row_major) || __is_same(Layout, col_major), "a factor is row_major or col_major");
    static_assert(K < 32 || __is_same(Use, matrix_a) == __is_same(Layout, row_major),
                  "below 8 bits, matrix_a is row_major and matrix_b is col_major");
};

template <int M, int N, int K, class T, class Layout>
class fragment<accumulator, M, N, K, T, Layout> : public __nbgpu::wmma::items<T, T, M * N / 32> {
    static_assert(__nbgpu::wmma::is_shape(M, N, K) && __nbgpu::wmma::is_sum<T>(K),
                  "wmma has no accumulator of this shape and type");
    static_assert(__is_same(Layout, void), "an accumulator has no layout; give that to its load or its store");
};

__NBGPU_DEVICE_FN float __float_to_tf32(float value) {
    __NBGPU_NEEDS(80, "`__float_to_tf32`");
    return value != value ? value : __uint_as_float((__float_as_uint(value) + 0x1000) & 0xffffe000);
}

template <class T, class Held, int Count, int HeldCount>
__NBGPU_DEVICE_FN void fill_fragment(__nbgpu::wmma::items<T, Held, Count, HeldCount> &fragment,
                                     const __nbgpu::when<true, Held> &value) {
    Held held = value;
    if constexpr (Count > HeldCount) held = Count == 8 ? (value & 15) * 0x11111111u : -(value & 1);
#pragma unroll
    for (int i = 0; i < HeldCount; ++i) fragment.x[i] = held;
}

template <class Use, int M, int N, int K, class T, class Layout>
__NBGPU_DEVICE_FN void load_matrix_sync(fragment<Use, M, N, K, T, Layout> &to,
                                        const typename __nbgpu::wmma::factor<T>::stored *tile, unsigned stride) {
    using Fragment = fragment<Use, M, N, K, T, Layout>;
    using Held = typename Fragment::storage_element_type;
    constexpr bool is_a = __is_same(Use, matrix_a), is_left = (is_a ? M : N) > 8 && is_a == (M >= N);
    constexpr int bits = __nbgpu::wmma::factor<T>::bits, steps = Fragment::steps, in_word = Fragment::in_word;
    constexpr int held = bits < 8 ? 1 : in_word, packed = in_word / held, loaded = Fragment::words * held;
    __nbgpu::wmma::enter<T, K>();
    __nbgpu::wmma::reach(tile, (unsigned long)stride * bits / 8);
#pragma unroll
    for (int word = 0; word < Fragment::words; ++word) {
        unsigned outer = __nbgpu_lane / 4 + 8 * (is_left ? word % 2 + word / (2 * steps) * 2 : word / steps);
        unsigned inner = ((is_left ? word / 2 : word) % steps * 4 + __nbgpu_lane % 4) * held;
        if constexpr (is_a == __is_same(Layout, row_major)) {
            __builtin_memcpy((void *)(to.x + word * held), (const Held *)tile + (outer * (stride / packed) + inner),
                             held * sizeof(Held));
        } else {
#pragma unroll
            for (int i = 0; i < held; ++i) to.x[word * held + i] = tile[(inner + i) * stride + outer];
        }
    }
#pragma unroll
    for (int i = loaded; i < Fragment::num_storage_elements; ++i) to.x[i] = to.x[i % loaded];
}

template <int M, int N, int K, class T>
__NBGPU_DEVICE_FN void load_matrix_sync(fragment<accumulator, M, N, K, T> &to, const __nbgpu::when<true, T> *tile,
                                        unsigned stride, layout_t layout) {
    __nbgpu::wmma::enter<T, K>();
    __nbgpu::wmma::reach(tile, stride * sizeof(T));
#pragma unroll
    for (int i = 0; i < M * N / 32; ++i) to.x[i] = tile[__nbgpu::wmma::place<M, N>(i, stride, layout)];
}

template <int M, int N, int K, class T>
__NBGPU_DEVICE_FN void store_matrix_sync(__nbgpu::when<true, T> *tile, const fragment<accumulator, M, N, K, T> &from,
                                         unsigned stride, layout_t layout) {
    __nbgpu::wmma::enter<T, K>();
    __nbgpu::wmma::reach(tile, stride * sizeof(T));
#pragma unroll
    for (int i = 0; i < M * N / 32; ++i) tile[__nbgpu::wmma::place<M, N>(i, stride, layout)] = from.x[i];
    __nbgpu::meet();
}

template <int M, int N, int K, class D, class T, class LayoutA, class LayoutB, class C>
__NBGPU_DEVICE_FN void mma_sync(fragment<accumulator, M, N, K, D> &d, const fragment<matrix_a, M, N, K, T, LayoutA> &a,
                                const fragment<matrix_b, M, N, K, T, LayoutB> &b,
                                const fragment<accumulator, M, N, K, C> &c, bool saturates = false) {
    constexpr int format = __nbgpu::wmma::factor<T>::format;
    constexpr bool is_whole = format >= __NBGPU_S8 && format != __NBGPU_F64;
    static_assert(format != __NBGPU_B1_XOR, "single bits are multiplied by bmma_sync");
    static_assert(__is_same(D, int) == is_whole && __is_same(C, int) == is_whole &&
                      (format == __NBGPU_F16 || !(__is_same(D, __half) || __is_same(C, __half))),
                  "integers sum into int, half into half or float, and bfloat16 and tf32 into float");
    using Sum = decltype(__builtin_choose_expr(is_whole, 0, 0.f));
    __nbgpu::wmma::enter<T, K>();
    if constexpr (format == __NBGPU_F64) {
        auto sums = __nbgpu::double_product(a.x[0], b.x[0], __nbgpu::several<double, 2>{c.x[0], c.x[1]});
        d.x[0] = sums.x, d.x[1] = sums.y;
    } else {
        if constexpr (M >= N) __nbgpu::wmma::multiply<format, Sum>(d, a, b, c, saturates);
        else __nbgpu::wmma::multiply<format, Sum>(d, b, a, c, saturates);
        __nbgpu_tell(__NBGPU_MATRIX_FLOPS, is_whole ? 0 : M * N * K / 16);
    }
}

template <class Sums, class A, class B>
__NBGPU_DEVICE_FN void bmma_sync(Sums &d, const A &a, const B &b, const Sums &c,
                                 experimental::bmmaBitOp operation = experimental::bmmaBitOpXOR,
                                 experimental::bmmaAccumulateOp = experimental::bmmaAccumulateOpPOPC) {
    static_assert(__is_same(typename A::element_type, experimental::precision::b1), "bmma_sync multiplies single bits");
    __nbgpu::wmma::enter<int, 128>();
    if (operation == experimental::bmmaBitOpXOR) __nbgpu::wmma::multiply<__NBGPU_B1_XOR, int>(d, a, b, c, false);
    else __nbgpu::wmma::multiply<__NBGPU_B1_AND, int>(d, a, b, c, false);
}

}  // namespace nvcuda::wmma
