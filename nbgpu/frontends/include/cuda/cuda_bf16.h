#pragma once
#include <nbgpu/half.h>
#include <nbgpu/bfloat16.h>

#define __CUDA_BF16_TYPES_EXIST__
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
