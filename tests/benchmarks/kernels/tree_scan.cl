__kernel void k(__global const int* in, __global int* out) {
    __local int s[512];
    int t = get_local_id(0), start = get_group_id(0) * 512, gap = 1;
    s[2 * t] = in[start + 2 * t];
    s[2 * t + 1] = in[start + 2 * t + 1];
    for (int busy = 256; busy > 0; busy >>= 1, gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < busy) s[gap * (2 * t + 2) - 1] += s[gap * (2 * t + 1) - 1];
    }
    if (t == 0) s[511] = 0;
    for (int busy = 1; busy < 512; busy *= 2) {
        gap >>= 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < busy) {
            int left = gap * (2 * t + 1) - 1, right = left + gap, kept = s[left];
            s[left] = s[right];
            s[right] += kept;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[start + 2 * t] = s[2 * t];
    out[start + 2 * t + 1] = s[2 * t + 1];
}
