#include <CL/cl_ext.h>
