__kernel void k(__global const int* columns, __global const float* values, __global const float* x, __global float* y,
                int most, int n) {
    int row = get_global_id(0);
    if (row >= n) return;
    float sum = 0;
    for (int i = 0; i < most; ++i) {
        int column = columns[i * n + row];
        if (column >= 0) sum += values[i * n + row] * x[column];
    }
    y[row] = sum;
}
