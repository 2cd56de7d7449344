// The routines of rocBLAS that are most used. Their parameters have the names that blas_routines.h gives them.
#pragma once
#pragma clang system_header

#include <stdint.h>
#include <nbgpu/libraries/routines.h>

typedef struct _rocblas_handle *rocblas_handle;
typedef int rocblas_int;
typedef long rocblas_stride;
typedef float rocblas_float;
typedef double rocblas_double;
typedef _Float16 rocblas_half;

template <class T> struct rocblas_complex_num {
    T x, y;
    rocblas_complex_num() = default;
    __NBGPU_FN constexpr rocblas_complex_num(T real, T imaginary = 0) : x(real), y(imaginary) {}
    __NBGPU_FN constexpr T real() const { return x; }
    __NBGPU_FN constexpr T imag() const { return y; }
    using C = rocblas_complex_num;
    friend __NBGPU_FN C operator-(C a) { return {-a.x, -a.y}; }
    friend __NBGPU_FN C operator+(C a, C b) { return {a.x + b.x, a.y + b.y}; }
    friend __NBGPU_FN C operator-(C a, C b) { return {a.x - b.x, a.y - b.y}; }
    friend __NBGPU_FN C operator*(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
    friend __NBGPU_FN bool operator==(C a, C b) { return a.x == b.x && a.y == b.y; }
    friend __NBGPU_FN bool operator!=(C a, C b) { return !(a == b); }
    __NBGPU_FN C &operator+=(C other) { return *this = *this + other; }
    __NBGPU_FN C &operator-=(C other) { return *this = *this - other; }
    __NBGPU_FN C &operator*=(C other) { return *this = *this * other; }
};
typedef rocblas_complex_num<float> rocblas_float_complex;
typedef rocblas_complex_num<double> rocblas_double_complex;

#define _STATUSES(X) \
    X(success) X(invalid_handle) X(not_implemented) X(invalid_pointer) X(invalid_size) X(memory_error) X(internal_error) \
    X(perf_degraded) X(size_query_mismatch) X(size_increased) X(size_unchanged) X(invalid_value) X(continue) \
    X(check_numerics_fail) X(excluded_from_build) X(arch_mismatch)
#define _ROW(name) rocblas_status_##name,
enum rocblas_status : int { _STATUSES(_ROW) };
#undef _ROW
inline __attribute__((nodebug)) const char *rocblas_status_to_string(rocblas_status status) {
#define _ROW(name) if (status == rocblas_status_##name) return "rocblas_status_" #name;
    _STATUSES(_ROW)
#undef _ROW
    return "<undefined rocblas_status value>";
}
enum rocblas_operation : int { rocblas_operation_none = 111, rocblas_operation_transpose, rocblas_operation_conjugate_transpose };
enum rocblas_fill : int { rocblas_fill_upper = 121, rocblas_fill_lower, rocblas_fill_full };
enum rocblas_diagonal : int { rocblas_diagonal_non_unit = 131, rocblas_diagonal_unit };
enum rocblas_side : int { rocblas_side_left = 141, rocblas_side_right, rocblas_side_both };
enum rocblas_pointer_mode : int { rocblas_pointer_mode_host, rocblas_pointer_mode_device };
enum rocblas_gemm_algo : int { rocblas_gemm_algo_standard, rocblas_gemm_algo_solution_index };
enum rocblas_gemm_flags : int { rocblas_gemm_flags_none };
enum rocblas_datatype : int {
    rocblas_datatype_f16_r = 150, rocblas_datatype_f32_r, rocblas_datatype_f64_r, rocblas_datatype_f16_c,
    rocblas_datatype_f32_c, rocblas_datatype_f64_c, rocblas_datatype_i8_r = 160, rocblas_datatype_u8_r,
    rocblas_datatype_i32_r, rocblas_datatype_bf16_r = 168
};

#define _UNBOUND(name, job, ...) __NBGPU_ROUTINE(rocblas_status, rocblas_##name, job, __VA_ARGS__)
#define _BLAS(name, job, parameters) _UNBOUND(name, job, (rocblas_handle, handle) parameters)
inline void rocblas_initialize() {}
_UNBOUND(create_handle, "create", (rocblas_handle *, handle))
_BLAS(destroy_handle, "destroy", )
_BLAS(set_stream, "set", (hipStream_t, stream))
_BLAS(get_stream, "get", (hipStream_t *, stream))
_BLAS(set_pointer_mode, "set", (rocblas_pointer_mode, pointerMode))
_BLAS(get_pointer_mode, "get", (rocblas_pointer_mode *, pointerMode))

#define _X(T) (T *, x)(int, incx)
#define _Y(T) (T *, y)(int, incy)
#define _A(T) (T *, A)(int, lda)
#define _B(T) (T *, B)(int, ldb)
#define _C(T) (T *, C)(int, ldc)
#define _MN (int, m)(int, n)
#define _OP(name) (rocblas_operation, name)
#define _TRIANGLE (rocblas_fill, uplo) _OP(trans)(rocblas_diagonal, diag)
#define _VECTORS (int, n)(int, elemSize) _X(const void) _Y(void)
#define _MATRICES (int, rows)(int, cols)(int, elemSize) _A(const void) _B(void)
_UNBOUND(set_vector, "upload", _VECTORS, __nbgpu_room(x, -1))
_UNBOUND(get_vector, "download", _VECTORS, __nbgpu_room(y, -1))
_UNBOUND(set_matrix, "upload", _MATRICES, __nbgpu_room(A, -1))
_UNBOUND(get_matrix, "download", _MATRICES, __nbgpu_room(B, -1))

#define _PRODUCT(T) _OP(transa) _OP(transb) _MN(int, k)(const T *, alpha)
#define _GEMMS(L, T) \
    _BLAS(L##gemm, "gemm", _PRODUCT(T) _A(const T) _B(const T)(const T *, beta) _C(T)) \
    _BLAS(L##gemm_batched, "gemm", _PRODUCT(T)(const T *const *, Aarray)(int, lda)(const T *const *, Barray)(int, ldb) \
          (const T *, beta)(T *const *, Carray)(int, ldc)(int, batchCount)) \
    _BLAS(L##gemm_strided_batched, "gemm", _PRODUCT(T) _A(const T)(long, strideA) _B(const T)(long, strideB) \
          (const T *, beta) _C(T)(long, strideC)(int, batchCount))
#define _ROWS(L, start, T, R) \
    _BLAS(L##scal, "scal", (int, n)(const T *, alpha) _X(T)) \
    _BLAS(L##axpy, "axpy", (int, n)(const T *, alpha) _X(const T) _Y(T)) \
    _BLAS(L##copy, "copy", (int, n) _X(const T) _Y(T)) \
    _BLAS(L##swap, "swap", (int, n) _X(T) _Y(T)) \
    _BLAS(start##nrm2, "nrm2", (int, n) _X(const T)(R *, result)) \
    _BLAS(start##asum, "asum", (int, n) _X(const T)(R *, result)) \
    _BLAS(i##L##amax, "amax", (int, n) _X(const T)(int *, result)) \
    _BLAS(i##L##amin, "amin", (int, n) _X(const T)(int *, result)) \
    _BLAS(L##gemv, "gemv", _OP(trans) _MN(const T *, alpha) _A(const T) _X(const T)(const T *, beta) _Y(T)) \
    _BLAS(L##trsv, "trsv", _TRIANGLE(int, n) _A(const T) _X(T)) \
    _BLAS(L##syrk, "syrk", (rocblas_fill, uplo) _OP(trans)(int, n)(int, k)(const T *, alpha) _A(const T)(const T *, beta) _C(T)) \
    _BLAS(L##trsm, "trsm", (rocblas_side, side) _TRIANGLE _MN(const T *, alpha) _A(const T) _B(T)) \
    _BLAS(L##geam, "geam", _OP(transa) _OP(transb) _MN(const T *, alpha) _A(const T)(const T *, beta) _B(const T) _C(T)) \
    _GEMMS(L, T)
_ROWS(s, s, float, float) _ROWS(d, d, double, double)
_ROWS(c, sc, rocblas_float_complex, float) _ROWS(z, dz, rocblas_double_complex, double) _GEMMS(h, rocblas_half)

#define _OF_TWO(L, suffix, job, T) \
    _BLAS(L##dot##suffix, "dot" job, (int, n) _X(const T) _Y(const T)(T *, result)) \
    _BLAS(L##ger##suffix, "ger" job, _MN(const T *, alpha) _X(const T) _Y(const T) _A(T))
#define _COMPLEX(L, T, R) \
    _OF_TWO(L, u, "", T) _OF_TWO(L, c, "c", T) \
    _BLAS(L##her, "her", (rocblas_fill, uplo)(int, n)(const R *, alpha) _X(const T) _A(T))
_OF_TWO(s, , "", float) _OF_TWO(d, , "", double)
_COMPLEX(c, rocblas_float_complex, float) _COMPLEX(z, rocblas_double_complex, double)

#define _ANY(T, name, step) (T *, name)(rocblas_datatype, name##type)(int, step)
_BLAS(gemm_ex, "gemm", _PRODUCT(void) _ANY(const void, A, lda) _ANY(const void, B, ldb)(const void *, beta)
      _ANY(const void, C, ldc) _ANY(void, D, ldd)(rocblas_datatype, computeType)(rocblas_gemm_algo, algo)
      (int, solution_index)(unsigned, flags))

#undef _STATUSES
#undef _UNBOUND
#undef _BLAS
#undef _X
#undef _Y
#undef _A
#undef _B
#undef _C
#undef _MN
#undef _OP
#undef _TRIANGLE
#undef _VECTORS
#undef _MATRICES
#undef _PRODUCT
#undef _GEMMS
#undef _ROWS
#undef _OF_TWO
#undef _COMPLEX
#undef _ANY
