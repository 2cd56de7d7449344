// The routines of BLAS. blas.h reads this with `int` for _INT, and again with 64 bits for the names that end in _64.
// The server finds what belongs to an array `A` or `x` by its name: `lda`, `incx`, `strideA`, `Atype`, `Aarray`.
#pragma clang system_header

// Each gives a letter, its type, and the real type beneath that.
#define _REAL(X) X(S, float, float) X(D, double, double)
#define _COMPLEX(X) X(C, float2, float) X(Z, double2, double)
#define _HALVES(X) X(__half) __NBGPU_EITHER(, X(hipblasHalf))
#define _TYPE __nbgpu::data_type
#define _OP(name) (__NBGPU_BLAS(Operation_t), name)
#define _UPLO (__NBGPU_BLAS(FillMode_t), uplo)
#define _SIDE (__NBGPU_BLAS(SideMode_t), side)
#define _TRIANGLE _UPLO _OP(trans)(__NBGPU_BLAS(DiagType_t), diag)
#define _ALPHA(T) (const T *, alpha)
#define _BETA(T) (const T *, beta)
#define _N (_INT, n)
#define _MN (_INT, m)(_INT, n)
#define _NK (_INT, n)(_INT, k)
#define _X(T) (T *, x)(_INT, incx)
#define _Y(T) (T *, y)(_INT, incy)
#define _A(T) (T *, A)(_INT, lda)
#define _B(T) (T *, B)(_INT, ldb)
#define _C(T) (T *, C)(_INT, ldc)
#define _EACH(T, name, step) (T *const *, name##array)(_INT, step)
#define _STRIDE(name) (long long, stride##name)
#define _COUNT (_INT, batchCount)
#define _ANY(T, name, step) (T *, name)(_TYPE, name##type)(_INT, step)
#define _ANY_EACH(T, name, step) (T *const *, name##array)(_TYPE, name##type)(_INT, step)
#define _ANY_ONE(T, name) (T *, name)(_TYPE, name##type)
#define _EXECUTION (_TYPE, executiontype)

// Copies. clang passes the size of a variable beside the host's pointer, as for cudaMemcpy.
#define _SIZED const __attribute__((pass_object_size(0)))
#define _ROOM(pointer) __nbgpu_room(pointer, __builtin_object_size(pointer, 0))
#define _COPIES(suffix, more) \
    _UNBOUND(SetVector##suffix, "upload", _N(_INT, elemSize)(const void *_SIZED, x)(_INT, incx) _Y(void) more, _ROOM(x)) \
    _UNBOUND(GetVector##suffix, "download", _N(_INT, elemSize) _X(const void)(void *_SIZED, y)(_INT, incy) more, _ROOM(y)) \
    _UNBOUND(SetMatrix##suffix, "upload", \
             (_INT, rows)(_INT, cols)(_INT, elemSize)(const void *_SIZED, A)(_INT, lda) _B(void) more, _ROOM(A)) \
    _UNBOUND(GetMatrix##suffix, "download", \
             (_INT, rows)(_INT, cols)(_INT, elemSize) _A(const void)(void *_SIZED, B)(_INT, ldb) more, _ROOM(B))
_COPIES(, )
_COPIES(Async, (__nbgpu::stream_type, stream))

// Level 1.
#define _DOT(T) _N _X(const T) _Y(const T)(T *, result)
#define _ROT(T, R, Sine) _N _X(T) _Y(T)(const R *, c)(const Sine *, s)
#define _MEASURES(start, letter, T, R) \
    _V2(start##nrm2, "nrm2", _N _X(const T)(R *, result)) _V2(start##asum, "asum", _N _X(const T)(R *, result)) \
    _V2(I##letter##amax, "amax", _N _X(const T)(_INT *, result)) _V2(I##letter##amin, "amin", _N _X(const T)(_INT *, result))
_MEASURES(S, s, float, float) _MEASURES(D, d, double, double) _MEASURES(Sc, c, float2, float) _MEASURES(Dz, z, double2, double)
_V2(Csscal, "scal", _N _ALPHA(float) _X(float2)) _V2(Zdscal, "scal", _N _ALPHA(double) _X(double2))
_V2(Csrot, "rot", _ROT(float2, float, float)) _V2(Zdrot, "rot", _ROT(double2, double, double))
_BLAS(Nrm2Ex, "nrm2", _N _ANY(const void, x, incx) _ANY_ONE(void, result) _EXECUTION)
_BLAS(DotEx, "dot", _N _ANY(const void, x, incx) _ANY(const void, y, incy) _ANY_ONE(void, result) _EXECUTION)
_BLAS(DotcEx, "dotc", _N _ANY(const void, x, incx) _ANY(const void, y, incy) _ANY_ONE(void, result) _EXECUTION)
_BLAS(ScalEx, "scal", _N _ANY_ONE(const void, alpha) _ANY(void, x, incx) _EXECUTION)
_BLAS(AxpyEx, "axpy", _N _ANY_ONE(const void, alpha) _ANY(const void, x, incx) _ANY(void, y, incy) _EXECUTION)
_BLAS(RotEx, "rot", _N _ANY(void, x, incx) _ANY(void, y, incy)(const void *, c)(const void *, s)(_TYPE, cstype) _EXECUTION)
#ifdef __HIP__
#define _ROWS(T) _BLAS(Haxpy, "axpy", _N _ALPHA(T) _X(const T) _Y(T)) _BLAS(Hdot, "dot", _DOT(T))
_HALVES(_ROWS)
#undef _ROWS
#else
_BLAS(AsumEx, "asum", _N _ANY(const void, x, incx) _ANY_ONE(void, result) _EXECUTION)
_BLAS(CopyEx, "copy", _N _ANY(const void, x, incx) _ANY(void, y, incy))
_BLAS(SwapEx, "swap", _N _ANY(void, x, incx) _ANY(void, y, incy))
_BLAS(IamaxEx, "amax", _N _ANY(const void, x, incx)(_INT *, result))
_BLAS(IaminEx, "amin", _N _ANY(const void, x, incx)(_INT *, result))
_LACKING(RotmEx)
#endif

// The shapes of levels 2 and 3 that several routines have.
#define _MV(T, matrix) _ALPHA(T) matrix _X(const T) _BETA(T) _Y(T)
#define _MM(T) _ALPHA(T) _A(const T) _B(const T)
#define _RANK_1(T, Scale) _UPLO _N _ALPHA(Scale) _X(const T)
#define _RANK_2(T) _ALPHA(T) _X(const T) _Y(const T)
#define _RANK_K(T, Scale) _UPLO _OP(trans) _NK _ALPHA(Scale) _A(const T) _BETA(Scale) _C(T)
#define _RANK_2K(T, Scale) _UPLO _OP(trans) _NK _MM(T) _BETA(Scale) _C(T)
#define _PRODUCT(Scale) _OP(transa) _OP(transb) _MN(_INT, k) _ALPHA(Scale)
#define _GEMMS(name, T) \
    _BLAS(name##Batched, "gemm", _PRODUCT(T) _EACH(const T, A, lda) _EACH(const T, B, ldb) _BETA(T) _EACH(T, C, ldc) _COUNT) \
    _BLAS(name##StridedBatched, "gemm", \
          _PRODUCT(T) _A(const T) _STRIDE(A) _B(const T) _STRIDE(B) _BETA(T) _C(T) _STRIDE(C) _COUNT)
#define _GEMM(T) _PRODUCT(T) _A(const T) _B(const T) _BETA(T) _C(T)
#define _GEMM_EX(Scale) _PRODUCT(Scale) _ANY(const void, A, lda) _ANY(const void, B, ldb) _BETA(Scale) _ANY(void, C, ldc)
#define _GEMVS(name, Scale, T, Result) \
    _BLAS(name##Batched, "gemv", _OP(trans) _MN _ALPHA(Scale) _EACH(const T, A, lda) _EACH(const T, x, incx) _BETA(Scale) \
          _EACH(Result, y, incy) _COUNT) \
    _BLAS(name##StridedBatched, "gemv", _OP(trans) _MN _ALPHA(Scale) _A(const T) _STRIDE(A) _X(const T) _STRIDE(x) \
          _BETA(Scale) _Y(Result) _STRIDE(y) _COUNT)
#define _TRIANGULAR(start, T, action) \
    _V2(start##r##action, "tr" #action, _TRIANGLE _N _A(const T) _X(T)) \
    _V2(start##b##action, "tr" #action, _TRIANGLE _NK _A(const T) _X(T)) \
    _V2(start##p##action, "tr" #action, _TRIANGLE _N(const T *, AP) _X(T))

#define _ROWS(L, T, R) \
    _V2(L##scal, "scal", _N _ALPHA(T) _X(T)) \
    _V2(L##axpy, "axpy", _N _ALPHA(T) _X(const T) _Y(T)) \
    _V2(L##copy, "copy", _N _X(const T) _Y(T)) \
    _V2(L##swap, "swap", _N _X(T) _Y(T)) \
    _V2(L##rot, "rot", _ROT(T, R, T)) \
    _V2(L##gemv, "gemv", _OP(trans) _MN _MV(T, _A(const T))) \
    _V2(L##gbmv, "gbmv", _OP(trans) _MN(_INT, kl)(_INT, ku) _MV(T, _A(const T))) \
    _V2(L##symv, "symv", _UPLO _N _MV(T, _A(const T))) \
    _V2(L##syr, "syr", _RANK_1(T, T) _A(T)) \
    _V2(L##syr2, "syr", _UPLO _N _RANK_2(T) _A(T)) \
    _TRIANGULAR(L##t, T, mv) _TRIANGULAR(L##t, T, sv) _GEMVS(L##gemv, T, T, T) \
    _V2(L##gemm, "gemm", _GEMM(T)) _GEMMS(L##gemm, T) \
    _V2(L##symm, "symm", _SIDE _UPLO _MN _MM(T) _BETA(T) _C(T)) \
    _V2(L##syrk, "syrk", _RANK_K(T, T)) \
    _V2(L##syr2k, "syr2k", _RANK_2K(T, T)) \
    _BLAS(L##syrkx, "syrk", _RANK_2K(T, T)) \
    _V2(L##trmm, "trmm", _SIDE _TRIANGLE _MN _MM(T) _C(T)) \
    _V2(L##trsm, "trsm", _SIDE _TRIANGLE _MN _ALPHA(T) _A(const T) _B(T)) \
    _BLAS(L##trsmBatched, "trsm", _SIDE _TRIANGLE _MN _ALPHA(T) _EACH(const T, A, lda) _EACH(T, B, ldb) _COUNT) \
    _BLAS(L##geam, "geam", _OP(transa) _OP(transb) _MN _ALPHA(T) _A(const T) _BETA(T) _B(const T) _C(T)) \
    _BLAS(L##dgmm, "dgmm", _SIDE _MN _A(const T) _X(const T) _C(T))
_REAL(_ROWS) _COMPLEX(_ROWS)
#undef _ROWS

#define _ROWS(L, T, R) \
    _V2(L##dot, "dot", _DOT(T)) \
    _V2(L##rotm, "rotm", _N _X(T) _Y(T)(const T *, param)) \
    _V2(L##sbmv, "symv", _UPLO _NK _MV(T, _A(const T))) \
    _V2(L##spmv, "symv", _UPLO _N _MV(T, (const T *, AP))) \
    _V2(L##ger, "ger", _MN _RANK_2(T) _A(T)) \
    _V2(L##spr, "syr", _RANK_1(T, T)(T *, AP)) \
    _V2(L##spr2, "syr", _UPLO _N _RANK_2(T)(T *, AP))
_REAL(_ROWS)
#undef _ROWS

#define _ROWS(L, T, R) \
    _V2(L##dotu, "dot", _DOT(T)) \
    _V2(L##dotc, "dotc", _DOT(T)) \
    _V2(L##hemv, "hemv", _UPLO _N _MV(T, _A(const T))) \
    _V2(L##hbmv, "hemv", _UPLO _NK _MV(T, _A(const T))) \
    _V2(L##hpmv, "hemv", _UPLO _N _MV(T, (const T *, AP))) \
    _V2(L##geru, "ger", _MN _RANK_2(T) _A(T)) \
    _V2(L##gerc, "gerc", _MN _RANK_2(T) _A(T)) \
    _V2(L##her, "her", _RANK_1(T, R) _A(T)) \
    _V2(L##hpr, "her", _RANK_1(T, R)(T *, AP)) \
    _V2(L##her2, "her", _UPLO _N _RANK_2(T) _A(T)) \
    _V2(L##hpr2, "her", _UPLO _N _RANK_2(T)(T *, AP)) \
    _V2(L##hemm, "hemm", _SIDE _UPLO _MN _MM(T) _BETA(T) _C(T)) \
    _V2(L##herk, "herk", _RANK_K(T, R)) \
    _V2(L##her2k, "her2k", _RANK_2K(T, R)) \
    _BLAS(L##herkx, "herk", _RANK_2K(T, R))
_COMPLEX(_ROWS)
#undef _ROWS

#define _ROWS(T) _BLAS(Hgemm, "gemm", _GEMM(T)) _GEMMS(Hgemm, T)
_HALVES(_ROWS)
#undef _ROWS

#define _ROWS(Compute) \
    _BLAS(GemmEx, "gemm", _GEMM_EX(void)(Compute, computeType)(__NBGPU_BLAS(GemmAlgo_t), algo)) \
    _BLAS(GemmBatchedEx, "gemm", _PRODUCT(void) _ANY_EACH(const void, A, lda) _ANY_EACH(const void, B, ldb) _BETA(void) \
          _ANY_EACH(void, C, ldc) _COUNT(Compute, computeType)(__NBGPU_BLAS(GemmAlgo_t), algo)) \
    _BLAS(GemmStridedBatchedEx, "gemm", _PRODUCT(void) _ANY(const void, A, lda) _STRIDE(A) _ANY(const void, B, ldb) \
          _STRIDE(B) _BETA(void) _ANY(void, C, ldc) _STRIDE(C) _COUNT(Compute, computeType)(__NBGPU_BLAS(GemmAlgo_t), algo))
_ROWS(__NBGPU_BLAS(ComputeType_t))
#ifndef _IS_WIDE
_ROWS(_TYPE)  // Older code gives the compute type as a data type.
#endif
#undef _ROWS

#ifdef __HIP__
#define _ROWS(L, T, R) \
    _BLAS(L##trsmStridedBatched, "trsm", _SIDE _TRIANGLE _MN _ALPHA(T) _A(const T) _STRIDE(A) _B(T) _STRIDE(B) _COUNT) \
    _BLAS(L##axpyBatched, "axpy", _N _ALPHA(T) _EACH(const T, x, incx) _EACH(T, y, incy) _COUNT) \
    _BLAS(L##axpyStridedBatched, "axpy", _N _ALPHA(T) _X(const T) _STRIDE(x) _Y(T) _STRIDE(y) _COUNT) \
    _BLAS(L##scalBatched, "scal", _N _ALPHA(T) _EACH(T, x, incx) _COUNT) \
    _BLAS(L##scalStridedBatched, "scal", _N _ALPHA(T) _X(T) _STRIDE(x) _COUNT)
_REAL(_ROWS) _COMPLEX(_ROWS)
#undef _ROWS
#else
_BLAS(SgemmEx, "gemm", _GEMM_EX(float)) _BLAS(CgemmEx, "gemm", _GEMM_EX(float2)) _BLAS(Cgemm3mEx, "gemm", _GEMM_EX(float2))
_BLAS(Cgemm3m, "gemm", _GEMM(float2)) _BLAS(Zgemm3m, "gemm", _GEMM(double2)) _GEMMS(Cgemm3m, float2)
_GEMVS(HSHgemv, float, __half, __half) _GEMVS(HSSgemv, float, __half, float)
_GEMVS(TSTgemv, float, __nv_bfloat16, __nv_bfloat16) _GEMVS(TSSgemv, float, __nv_bfloat16, float)
#define _ROWS(name, job, Scale) \
    _BLAS(name, job, _UPLO _OP(trans) _NK _ALPHA(Scale) _ANY(const void, A, lda) _BETA(Scale) _ANY(void, C, ldc))
_ROWS(CsyrkEx, "syrk", float2) _ROWS(Csyrk3mEx, "syrk", float2) _ROWS(CherkEx, "herk", float) _ROWS(Cherk3mEx, "herk", float)
#undef _ROWS

// Each size and option is an array, with an entry for each group.
#define _ROWS(name, T, a, b, c, more) \
    _BLAS(name, "grouped", (const cublasOperation_t *, transa)(const cublasOperation_t *, transb)(const _INT *, m) \
          (const _INT *, n)(const _INT *, k) _ALPHA(T)(const T *const *, Aarray) a(const _INT *, lda) \
          (const T *const *, Barray) b(const _INT *, ldb) _BETA(T)(T *const *, Carray) c(const _INT *, ldc) \
          (_INT, group_count)(const _INT *, group_size) more)
_ROWS(SgemmGroupedBatched, float, , , , ) _ROWS(DgemmGroupedBatched, double, , , , )
_ROWS(GemmGroupedBatchedEx, void, (_TYPE, Atype), (_TYPE, Btype), (_TYPE, Ctype), (cublasComputeType_t, computeType))
#undef _ROWS
#endif

#ifndef _IS_WIDE
#define _ROWS(L, T, R) \
    _V2(L##rotg, "rotg", (T *, a)(T *, b)(R *, c)(T *, s)) \
    _BLAS(L##getrfBatched, "getrf", _N _EACH(T, A, lda)(int *, pivots)(int *, info) _COUNT) \
    _BLAS(L##getriBatched, "getri", _N _EACH(const T, A, lda)(const int *, pivots) _EACH(T, C, ldc)(int *, info) _COUNT) \
    _BLAS(L##getrsBatched, "getrs", _OP(trans) _N(_INT, nrhs) _EACH(const T, A, lda)(const int *, pivots) \
          _EACH(T, B, ldb)(int *, info) _COUNT) \
    _BLAS(L##geqrfBatched, "geqrf", _MN _EACH(T, A, lda)(T *const *, Tauarray)(int *, info) _COUNT) \
    _BLAS(L##gelsBatched, "gels", _OP(trans) _MN(_INT, nrhs) _EACH(T, A, lda) _EACH(T, C, ldc)(int *, info) \
          (int *, devInfoArray) _COUNT)
_REAL(_ROWS) _COMPLEX(_ROWS)
#undef _ROWS
#define _ROWS(L, T, R) _V2(L##rotmg, "rotmg", (T *, d1)(T *, d2)(T *, x1)(const T *, y1)(T *, param))
_REAL(_ROWS)
#undef _ROWS
#ifndef __HIP__
_LACKING(RotgEx) _LACKING(RotmgEx)
#define _ROWS(L, T, R) \
    _BLAS(L##matinvBatched, "matinv", _N _EACH(const T, A, lda) _EACH(T, C, ldc)(int *, info) _COUNT) \
    _BLAS(L##tpttr, "tpttr", _UPLO _N(const T *, AP) _A(T)) \
    _BLAS(L##trttp, "trttp", _UPLO _N _A(const T)(T *, AP))
_REAL(_ROWS) _COMPLEX(_ROWS)
#undef _ROWS
#endif
#endif

#undef _REAL
#undef _COMPLEX
#undef _HALVES
#undef _TYPE
#undef _OP
#undef _UPLO
#undef _SIDE
#undef _TRIANGLE
#undef _ALPHA
#undef _BETA
#undef _N
#undef _MN
#undef _NK
#undef _X
#undef _Y
#undef _A
#undef _B
#undef _C
#undef _EACH
#undef _STRIDE
#undef _COUNT
#undef _ANY
#undef _ANY_EACH
#undef _ANY_ONE
#undef _EXECUTION
#undef _SIZED
#undef _ROOM
#undef _COPIES
#undef _DOT
#undef _ROT
#undef _MEASURES
#undef _MV
#undef _MM
#undef _RANK_1
#undef _RANK_2
#undef _RANK_K
#undef _RANK_2K
#undef _PRODUCT
#undef _GEMMS
#undef _GEMM
#undef _GEMM_EX
#undef _GEMVS
#undef _TRIANGULAR
