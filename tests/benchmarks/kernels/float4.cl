__kernel void k(__global const float4* x, __global const float4* y, __global float4* out, float a, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = fmax(a * x[i] + y[i], 0.0f);
}
