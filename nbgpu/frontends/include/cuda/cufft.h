#pragma once
extern "C++" {
#include <cuComplex.h>
#include <nbgpu/libraries/fft.h>
}
