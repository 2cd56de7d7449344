#include <nbgpu/libraries/data_types.h>
