#include <nbgpu/libraries/blas_types.h>
