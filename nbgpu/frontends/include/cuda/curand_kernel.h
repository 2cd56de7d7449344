#include <curand.h>

#define _RAND(name) curand##name
#include <nbgpu/random.h>
#undef _RAND
