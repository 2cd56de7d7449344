__kernel void k(__global const double* in, __global double* out, int n) {
    int x = get_global_id(0), y = get_global_id(1), i = y * n + x;
    double left = x > 0 ? in[i - 1] : 0, right = x < n - 1 ? in[i + 1] : 0;
    double up = y > 0 ? in[i - n] : 0, down = y < n - 1 ? in[i + n] : 0;
    out[i] = in[i] + 0.1 * (left + right + up + down - 4 * in[i]);
}
