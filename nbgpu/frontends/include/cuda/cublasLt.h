#pragma once
#include <cublas_api.h>
#include <stdio.h>
extern "C++" {
#include <nbgpu/libraries/blas_lt.h>
}
