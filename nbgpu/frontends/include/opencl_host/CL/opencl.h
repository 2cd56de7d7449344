#pragma once
#include_next <CL/opencl.h>

// The wheel's C++ bindings were written for an earlier draft of these, which the cpu device lacks anyway.
#undef cl_khr_command_buffer
#undef cl_khr_command_buffer_mutable_dispatch
