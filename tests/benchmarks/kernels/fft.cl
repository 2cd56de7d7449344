__kernel void k(__global const float2* in, __global const float2* twiddles, __global float2* out) {
    __local float2 s[512];
    int t = get_local_id(0), start = get_group_id(0) * 512;
    s[t] = in[start + t];
    s[t + 256] = in[start + t + 256];
    for (int span = 256; span > 0; span >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int place = t & (span - 1), i = 2 * (t - place) + place;
        float2 a = s[i], b = s[i + span], w = twiddles[place * (256 / span)], d = a - b;
        s[i] = a + b;
        s[i + span] = (float2)(d.x * w.x - d.y * w.y, d.x * w.y + d.y * w.x);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[start + t] = s[t];
    out[start + t + 256] = s[t + 256];
}
