__kernel void dialect(__global const float* x, __global float* out, __local float* tile) {
    size_t t = get_local_id(0), i = get_global_id(0);
    float3 moved = (vload3(i, x) + (float3)(1, 2, 3)).zxy;
    tile[t] = moved.s0 * moved.s1 - moved.s2;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[get_local_size(0) - 1 - t];
}
