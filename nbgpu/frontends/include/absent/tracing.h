// Stands in for the further headers of the vendors' marks for profilers.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#include <roctracer/roctx.h>
#endif
