/* The orders and scopes of OpenCL C's atomics, with clang's numbers. */

typedef enum memory_order {
    memory_order_relaxed,
    memory_order_acquire = 2,
    memory_order_release,
    memory_order_acq_rel,
    memory_order_seq_cst
} memory_order;

typedef enum memory_scope {
    memory_scope_work_item,
    memory_scope_work_group,
    memory_scope_device,
    memory_scope_all_svm_devices,
    memory_scope_all_devices = memory_scope_all_svm_devices,
    memory_scope_sub_group
} memory_scope;
