// For OpenCL C 2.0 and 3.0, these come before those of to_opencl.cl. library.py describes the format.

//: sub_groups
#if !defined(cl_khr_subgroups) && !defined(__opencl_c_subgroups)
#error "this port needs sub-groups: build it with -cl-std=CL2.0 or CL3.0 on a device that has them, or port for 1.2"
#endif
#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif

//: sub_groups_(?P<extension>shuffle|ballot)
//+ sub_groups
#ifndef cl_khr_subgroup_$extension
#error "this port needs cl_khr_subgroup_$extension: port for OpenCL C 1.2, which does without"
#endif

//: in_warps
#ifdef cl_intel_required_subgroup_size
#define in_warps __attribute__((intel_reqd_sub_group_size(32)))
#else
#define in_warps
#endif

//: warps_fit
//+ sub_groups warpSize local_rank local_count
// Whether each run of 32 work-items lies in one sub-group. All get the same answer, so that all return or none.
bool warps_fit(void) {
    uint size = get_max_sub_group_size();
    bool speaks = get_group_id(0) + get_group_id(1) + get_group_id(2) == 0;
#ifndef cl_intel_required_subgroup_size  // With it the size is 32, and a needless return can mislead PoCL.
    if (size > 128 || (size % warpSize != 0 && size < local_count())) {
        if (speaks && local_rank() == 0)
            printf("the kernel did not run: it needs sub-groups of 32, 64, 96 or 128 work-items, and here they have %u\n", size);
        return false;
    }
#endif
    if (get_sub_group_id() * size + get_sub_group_local_id() != local_rank() && speaks)
        printf("the results may be wrong: work-item %d is out of order in its sub-group\n", local_rank());
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);  // Only PoCL needs it, after the branch above.
    return true;
}

//: exchange_(?P<T>[a-z]+)
//+ sub_groups_shuffle warpSize local_rank local_count
// The value of the work-item `step` places on, among this one's 32. Every work-item of the sub-group must call it.
$T $name($T value, int step) {
    int lane = local_rank() % warpSize, move = ((lane + step) & (warpSize - 1)) - lane;
    bool exists = local_rank() + move < local_count();
    value = sub_group_shuffle(value, get_sub_group_local_id() + (exists ? move : 0));
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);  // Only PoCL needs it, which otherwise can give wrong values.
    return exists ? value : 0;
}

//: warp_ballot
//+ sub_groups_ballot warpSize local_rank local_count
// A bit for each work-item among this one's 32 that votes yes. Every work-item of the sub-group must call it.
uint warp_ballot(uint mask, int vote) {
    uint4 votes = sub_group_ballot(vote != 0);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);  // Only PoCL needs it, which otherwise can give wrong values.
    uint run = get_sub_group_local_id() / warpSize, bits = run == 0 ? votes.x : run == 1 ? votes.y : run == 2 ? votes.z : votes.w;
    int present = local_count() - local_rank() / warpSize * warpSize;  // A driver may leave anything in the other bits.
    return bits & mask & (present < warpSize ? (1u << present) - 1 : ~0u);
}

//: warp_match_any_(?P<T>u?int|u?long|float|double)
//+ exchange_$T
uint $name(uint mask, $T value) {
    int own = local_rank() % warpSize, present = local_count() - local_rank() + own;
    uint same = 0;
    for (int lane = 0; lane < warpSize; ++lane) same |= (uint)(exchange_$T(value, lane - own) == value && lane < present) << lane;
    return same & mask;
}

//: warp_reduce_[a-z]+_(?P<T>u?int)
//+ exchange_$T
$T $name(uint mask, $T value) {
    int own = local_rank() % warpSize, present = local_count() - local_rank() + own;
    $T total = value;
    for (int lane = 0; lane < warpSize; ++lane) {
        $T next = exchange_$T(value, lane - own);
        if (mask >> lane & 1 && lane != own && lane < present) total = $step;
    }
    return total;
}
