/* What OpenCL C 2.0 and 3.0 add to the prelude. */

#define __opencl_subgroup_builtins 1

#define CLK_IMAGE_MEM_FENCE 4
#define ATOMIC_VAR_INIT(value) (value)
#define ATOMIC_FLAG_INIT 0

#include "memory_model.h"

/* The last group along an axis may lack some work-items. */
__NBGPU_FN size_t get_enqueued_local_size(uint axis) { return __nbgpu_full_size(axis); }
__NBGPU_FN size_t __nbgpu_missing(uint axis) { return axis < 3 ? __nbgpu_missing_threads[axis] : 0; }
__NBGPU_FN size_t get_local_size(uint axis) {
    return get_enqueued_local_size(axis) - (get_group_id(axis) + 1 == get_num_groups(axis)) * __nbgpu_missing(axis);
}
__NBGPU_FN size_t get_global_size(uint axis) {
    return get_num_groups(axis) * get_enqueued_local_size(axis) - __nbgpu_missing(axis);
}
__NBGPU_FN size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}
__NBGPU_FN size_t __nbgpu_place(uint axis) { return get_global_id(axis) - get_global_offset(axis); }
__NBGPU_FN size_t get_global_linear_id(void) {
    return (__nbgpu_place(2) * get_global_size(1) + __nbgpu_place(1)) * get_global_size(0) + __nbgpu_place(0);
}

__NBGPU_FN void work_group_barrier(cl_mem_fence_flags flags) { __nbgpu_barrier(0); }
__NBGPU_FN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    if (scope > memory_scope_work_group && scope != memory_scope_sub_group) __atomic_thread_fence(__ATOMIC_SEQ_CST);
    __nbgpu_barrier(0);
}
__NBGPU_FN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
    if (order != memory_order_relaxed && scope != memory_scope_work_item) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
