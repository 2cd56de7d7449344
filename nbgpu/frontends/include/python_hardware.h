/* The primitives that a Python kernel calls, as a library of NVIDIA's instructions. It is for `asm`, and never runs. */
#define __NBGPU_PRIMITIVE
#include "primitives.h"

#define REGISTER(name) unsigned python_##name(int axis) { return __nbgpu_##name[axis]; }
REGISTER(thread_index) REGISTER(block_index) REGISTER(block_size) REGISTER(grid_size)
unsigned python_lane(int axis) { return __nbgpu_lane; }

unsigned long python_barrier(int vote) { return __nbgpu_barrier(vote); }
unsigned long python_masked(int operation, unsigned long mask, unsigned long value, int lane) {
    return __nbgpu_masked(operation, mask, value, lane);
}
unsigned long python_converged(int operation, unsigned long value, int lane) {
    return __nbgpu_converged(operation, value, lane);
}
void python_pause(void) { __nbgpu_pause(); }
void python_assertion_failed(const char *text) { __nbgpu_assertion_failed(text); }
void python_index(void *array, long index, long lowest, long extent, long axis, long rank, long kind) {}

unsigned long python_dynamic_size(void) {
    unsigned size;
    __asm__("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
    return size;
}
