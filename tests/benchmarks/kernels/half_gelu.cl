__kernel void k(__global const half* in, __global half* out, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    float x = vload_half(i, in);
    vstore_half(0.5f * x * (1 + tanh(0.7978846f * (x + 0.044715f * x * x * x))), i, out);
}
