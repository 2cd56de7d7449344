#define _API(name) cuda##name
#define _EITHER(cuda, hip) cuda
#include <nbgpu/textures.h>
#undef _API
#undef _EITHER
