#define __NBGPU_COMPLEX(before, after) before##cu##after
#include <nbgpu/complex.h>
