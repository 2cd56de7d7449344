__kernel void k(__global const float* in, __global const float* weight, __global float* out, int columns) {
    __global const float* x = in + get_global_id(0) * columns;
    __global float* y = out + get_global_id(0) * columns;
    float squares = 0;
    for (int i = 0; i < columns; ++i) squares += x[i] * x[i];
    float scale = rsqrt(squares / columns + 1e-6f);
    for (int i = 0; i < columns; ++i) y[i] = x[i] * scale * weight[i];
}
