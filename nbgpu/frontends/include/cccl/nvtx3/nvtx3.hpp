// CUB carries a copy of the C++ interface to the marks for profilers.
#include <cub/detail/nvtx3.hpp>
