// The wheel has Khronos's opencl.hpp under the name cl.hpp.
#pragma once
#if __has_include_next(<CL/cl.hpp>)
#include_next <CL/cl.hpp>
#else
#error "OpenCL's C++ bindings are not installed: add `-I DIR` for a folder that holds Khronos's CL/opencl.hpp"
#endif
