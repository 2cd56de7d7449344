__kernel void k(__global const float* in, __global float* out, int n) {
    int x = get_global_id(0), y = get_global_id(1), i = 2 * y * 2 * n + 2 * x;
    out[y * n + x] = fmax(fmax(in[i], in[i + 1]), fmax(in[i + 2 * n], in[i + 2 * n + 1]));
}
