// Stands in for the headers of CUTLASS and CuTe, with the marks that sources put on plain functions and loops.
#include "numbers.h"
#ifndef CUTLASS_DEVICE
#define CUTLASS_DEVICE __device__ inline
#define CUTLASS_HOST_DEVICE __host__ __device__ inline
#define CUTE_DEVICE __device__ inline
#define CUTE_HOST_DEVICE __host__ __device__ inline
#define CUTLASS_PRAGMA_UNROLL _Pragma("unroll")
#define CUTLASS_PRAGMA_NO_UNROLL _Pragma("unroll 1")
#define CUTE_UNROLL _Pragma("unroll")
#define CUTE_NO_UNROLL _Pragma("unroll 1")
#endif
