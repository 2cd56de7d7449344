__kernel void k(__global const float* in, __global float* out, int side, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        int x = i % side, y = i / side % side, tap = i / side / side % 9, channel = i / side / side / 9;
        int row = y + tap / 3 - 1, column = x + tap % 3 - 1;
        out[i] = row >= 0 && column >= 0 && row < side && column < side ? in[(channel * side + row) * side + column] : 0;
    }
}
