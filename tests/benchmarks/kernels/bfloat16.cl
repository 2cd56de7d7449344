float widened(ushort x) { return as_float((uint)x << 16); }
ushort narrowed(float x) { return (as_uint(x) + 0x7fff + (as_uint(x) >> 16 & 1)) >> 16; }

__kernel void k(__global const ushort* x, __global const ushort* bias, __global ushort* out, int channels, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = narrowed(widened(x[i]) + widened(bias[i % channels]));
}
