// For the kernels of a program that launches one with a global offset. The host sets the variable before each launch.
__constant ulong __nbgpu_global_offset[3] = {0, 0, 0};

__NBGPU_FN size_t __nbgpu_offset(uint axis) { return axis < 3 ? __nbgpu_global_offset[axis] : 0; }
__NBGPU_FN size_t __nbgpu_offset_id(uint axis) { return __nbgpu_offset(axis) + get_global_id(axis); }

#define get_global_offset __nbgpu_offset
#define get_global_id __nbgpu_offset_id
