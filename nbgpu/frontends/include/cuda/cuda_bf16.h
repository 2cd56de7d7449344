#pragma once
#include <nbgpu/half.h>
#include <nbgpu/bfloat16.h>

typedef __nbgpu_bfloat16 __nv_bfloat16, nv_bfloat16;
typedef __nbgpu_bfloat162 __nv_bfloat162, nv_bfloat162;
