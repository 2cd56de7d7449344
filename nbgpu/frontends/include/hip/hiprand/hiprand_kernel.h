#include <hiprand/hiprand.h>

#define _RAND(name) hiprand##name
#include <nbgpu/random.h>
#undef _RAND
