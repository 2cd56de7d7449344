#include <nbgpu/group_algorithms.h>
