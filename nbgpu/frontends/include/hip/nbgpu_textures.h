#define _API(name) hip##name
#define _EITHER(cuda, hip) hip
#include <nbgpu/textures.h>
#undef _API
#undef _EITHER
