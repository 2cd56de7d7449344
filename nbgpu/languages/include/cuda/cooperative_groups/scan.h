#include <nbgpu/groups.h>
