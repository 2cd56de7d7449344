#include <CL/opencl.h>
