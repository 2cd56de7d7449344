#pragma once
#include <nbgpu/half.h>
#include <nbgpu/bfloat16.h>

typedef __nbgpu_bfloat16 __hip_bfloat16;
typedef __nbgpu_bfloat162 __hip_bfloat162;
