// The one header of CUB's that needs textures, which we declare only on demand.
#include <nbgpu_textures.h>
#include_next <cub/iterator/tex_obj_input_iterator.cuh>
