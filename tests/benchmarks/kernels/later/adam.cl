__kernel void k(__global const float* weights, __global const half* gradients, __global float* m, __global float* v,
                __global float* out, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    float g = vload_half(i, gradients), first = 0.9f * m[i] + 0.1f * g, second = 0.999f * v[i] + 0.001f * g * g;
    m[i] = first;
    v[i] = second;
    out[i] = weights[i] - 0.001f * first / (sqrt(second) + 1e-8f);
}
