// PyCUDA's complex numbers, which Thrust's serve for.
#pragma once
#include <cupy/complex.cuh>

namespace pycuda {
using namespace thrust;
using ::imag;
using ::real;
}
