// Stands in for the header of a numerical library. Sources rely on the number types that those bring in.
#if __has_include(<cuda_bf16.h>)
#include <cuda_bf16.h>
#else
#include <hip/hip_bf16.h>
#endif
