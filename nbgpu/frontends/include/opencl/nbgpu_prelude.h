/* OpenCL C's types, constants and work-item functions. clang declares the other built-ins itself. */
#pragma clang system_header

#if __OPENCL_C_VERSION__ < 200
#define __OPENCL_VERSION__ 120
#define __opencl_c_named_address_space_builtins 1
#else
#define __OPENCL_VERSION__ 300
#endif
#define __opencl_c_int64 1

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong, size_t, uintptr_t;
typedef long ptrdiff_t, intptr_t;
typedef uint cl_mem_fence_flags;

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "vector_types.h"
#pragma OPENCL EXTENSION cl_khr_fp16 : disable

#define NULL ((void *)0)
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2

#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define CHAR_MAX SCHAR_MAX
#define CHAR_MIN SCHAR_MIN
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffff
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xffffffffffffffffUL

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VAL __builtin_inf()
#define HUGE_VALF INFINITY
#define MAXFLOAT FLT_MAX
#define FP_ILOGB0 INT_MIN
#define FP_ILOGBNAN INT_MAX
#define FLT_RADIX 2
#define FLT_DIG __FLT_DIG__
#define FLT_MANT_DIG __FLT_MANT_DIG__
#define FLT_MAX_10_EXP __FLT_MAX_10_EXP__
#define FLT_MAX_EXP __FLT_MAX_EXP__
#define FLT_MIN_10_EXP __FLT_MIN_10_EXP__
#define FLT_MIN_EXP __FLT_MIN_EXP__
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_DIG __DBL_DIG__
#define DBL_MANT_DIG __DBL_MANT_DIG__
#define DBL_MAX_10_EXP __DBL_MAX_10_EXP__
#define DBL_MAX_EXP __DBL_MAX_EXP__
#define DBL_MIN_10_EXP __DBL_MIN_10_EXP__
#define DBL_MIN_EXP __DBL_MIN_EXP__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__

#define M_E 2.718281828459045
#define M_E_F 2.718281828459045f
#define M_LOG2E 1.4426950408889634
#define M_LOG2E_F 1.4426950408889634f
#define M_LOG10E 0.4342944819032518
#define M_LOG10E_F 0.4342944819032518f
#define M_LN2 0.6931471805599453
#define M_LN2_F 0.6931471805599453f
#define M_LN10 2.302585092994046
#define M_LN10_F 2.302585092994046f
#define M_PI 3.141592653589793
#define M_PI_F 3.141592653589793f
#define M_PI_2 1.5707963267948966
#define M_PI_2_F 1.5707963267948966f
#define M_PI_4 0.7853981633974483
#define M_PI_4_F 0.7853981633974483f
#define M_1_PI 0.3183098861837907
#define M_1_PI_F 0.3183098861837907f
#define M_2_PI 0.6366197723675814
#define M_2_PI_F 0.6366197723675814f
#define M_2_SQRTPI 1.1283791670955126
#define M_2_SQRTPI_F 1.1283791670955126f
#define M_SQRT2 1.4142135623730951
#define M_SQRT2_F 1.4142135623730951f
#define M_SQRT1_2 0.7071067811865476
#define M_SQRT1_2_F 0.7071067811865476f

#include "as_type.h"
#include "image_constants.h"

#define __NBGPU_PRIMITIVE
#define __NBGPU_BUILTIN extern __constant
#include "../primitives.h"

int printf(__constant const char *format, ...) __attribute__((format(printf, 1, 2)));

#define __NBGPU_FN static inline __attribute__((overloadable, nodebug))
__NBGPU_FN uint get_work_dim(void) { return __nbgpu_dimensions; }
__NBGPU_FN size_t get_local_id(uint axis) { return axis < 3 ? __nbgpu_thread_index[axis] : 0; }
__NBGPU_FN size_t get_group_id(uint axis) { return axis < 3 ? __nbgpu_block_index[axis] : 0; }
__NBGPU_FN size_t get_num_groups(uint axis) { return axis < 3 ? __nbgpu_grid_size[axis] : 1; }
__NBGPU_FN size_t __nbgpu_full_size(uint axis) { return axis < 3 ? __nbgpu_block_size[axis] : 1; }
__NBGPU_FN size_t get_global_id(uint axis) { return get_group_id(axis) * __nbgpu_full_size(axis) + get_local_id(axis); }
__NBGPU_FN size_t get_global_offset(uint axis) { return 0; }

__NBGPU_FN void barrier(cl_mem_fence_flags flags) { __nbgpu_barrier(0); }
__NBGPU_FN void wait_group_events(int count, event_t *events) { __nbgpu_barrier(0); }
__NBGPU_FN void mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__NBGPU_FN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
__NBGPU_FN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

#if __OPENCL_C_VERSION__ < 200
__NBGPU_FN size_t get_local_size(uint axis) { return __nbgpu_full_size(axis); }
__NBGPU_FN size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
#else
#include "version_2.h"
#endif
