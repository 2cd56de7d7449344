__kernel void k(__global const uchar4* front, __global const uchar4* back, __global uchar4* out) {
    int i = get_global_id(0);
    float4 a = convert_float4(front[i]), b = convert_float4(back[i]);
    out[i] = convert_uchar4_sat(b + (a - b) * (a.w / 256));
}
