#include <nbgpu/half.h>
