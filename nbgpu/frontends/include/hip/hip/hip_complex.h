#define __NBGPU_COMPLEX(before, after) before##hip##after
#include <nbgpu/complex.h>
