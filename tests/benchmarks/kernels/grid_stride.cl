__kernel void k(__global const float* x, __global const float* y, __global float* out, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) out[i] = x[i] * y[i];
}
