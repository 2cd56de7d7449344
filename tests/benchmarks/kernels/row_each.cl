__kernel void k(__global const float* a, __global const float* x, __global float* y, int rows, int columns) {
    int row = get_global_id(0);
    if (row >= rows) return;
    float sum = 0;
    for (int i = 0; i < columns; ++i) sum += a[row * columns + i] * x[i];
    y[row] = sum;
}
