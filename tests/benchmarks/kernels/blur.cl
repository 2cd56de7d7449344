__kernel void k(__global const float* in, __global float* out, int n) {
    int x = get_global_id(0), y = get_global_id(1), count = 0;
    float sum = 0;
    for (int row = y - 1; row <= y + 1; ++row)
        for (int column = x - 1; column <= x + 1; ++column)
            if (row >= 0 && row < n && column >= 0 && column < n) sum += in[row * n + column], ++count;
    out[y * n + x] = sum / count;
}
