#pragma once
#include <nbgpu/bfloat16.h>

typedef __nbgpu_bfloat16 hip_bfloat16;
