// CUDA's state spaces. An address in shared memory counts from the start of the block's; any other is the pointer.
#pragma once

#ifdef __NBGPU_HARDWARE
#define __NBGPU_SPACE(Name, name, number) \
    __NBGPU_DEVICE_FN unsigned __is##Name(const void *p) { return __nvvm_isspacep_##name(p); }
__NBGPU_DEVICE_FN unsigned long __cvta_generic_to_shared(const void *p) {
    return (unsigned long)(const __attribute__((address_space(3))) void *)p;
}
__NBGPU_DEVICE_FN void *__cvta_shared_to_generic(unsigned long address) {
    return (void *)(__attribute__((address_space(3))) void *)address;
}
#else
#define __NBGPU_SPACE(Name, name, number) \
    __NBGPU_DEVICE_FN unsigned __is##Name(const void *p) { return __nbgpu_space((unsigned long)p) == number; }
__NBGPU_DEVICE_FN unsigned long __cvta_generic_to_shared(const void *p) {
    return (unsigned)((unsigned long)p - __nbgpu_shared_start());
}
__NBGPU_DEVICE_FN void *__cvta_shared_to_generic(unsigned long address) {
    return (void *)(__nbgpu_shared_start() + (unsigned)address);
}
#endif
__NBGPU_SPACE(Global, global, 0) __NBGPU_SPACE(Shared, shared, 1) __NBGPU_SPACE(Local, local, 2)
#undef __NBGPU_SPACE

// Here constant memory is a part of global memory, and a kernel's parameters are its threads' own variables.
__NBGPU_DEVICE_FN unsigned __isConstant(const void *) { return 0; }
__NBGPU_DEVICE_FN unsigned __isGridConstant(const void *) { return 0; }
__NBGPU_DEVICE_FN unsigned __isCtaShared(const void *p) { return __isShared(p); }
__NBGPU_DEVICE_FN unsigned __isClusterShared(const void *p) { return __isShared(p); }

#define __NBGPU_SPACE(name) \
    __NBGPU_DEVICE_FN unsigned long __cvta_generic_to_##name(const void *p) { return (unsigned long)p; } \
    __NBGPU_DEVICE_FN void *__cvta_##name##_to_generic(unsigned long address) { return (void *)address; }
__NBGPU_SPACE(global) __NBGPU_SPACE(constant) __NBGPU_SPACE(local) __NBGPU_SPACE(grid_constant)
#undef __NBGPU_SPACE
__NBGPU_DEVICE_FN unsigned __nvvm_get_smem_pointer(void *p) { return __cvta_generic_to_shared(p); }
