// Every function that follows can be called from a kernel, as under NVRTC's -default-device.
#include <nbgpu_prelude.h>  // It is to stay as it is.
#pragma clang force_cuda_host_device begin
