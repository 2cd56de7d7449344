__kernel void k(__global const float* in, __global float* out, int size) {
    __local float s[1024];
    int t = get_local_id(0), start = get_group_id(0) * size;
    for (int i = t; i < size; i += get_local_size(0)) s[i] = in[start + i];
    for (int gap = 1; gap < size; gap <<= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = t; i < size / 2; i += get_local_size(0)) {
            int first = i / gap * 2 * gap + i % gap;
            float p = s[first], q = s[first + gap];
            s[first] = p + q;
            s[first + gap] = p - q;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = t; i < size; i += get_local_size(0)) out[start + i] = s[i];
}
