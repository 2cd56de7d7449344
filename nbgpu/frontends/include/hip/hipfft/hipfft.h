#pragma once
extern "C++" {
#include <hip/hip_complex.h>
#include <nbgpu/libraries/fft.h>
}
