__kernel void k(__global const uchar* in, __global uchar* out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < 1 || y < 1 || x > n - 2 || y > n - 2) return;
    __global const uchar* p = in + y * n + x;
    int across = p[1 - n] + 2 * p[1] + p[1 + n] - p[-1 - n] - 2 * p[-1] - p[n - 1];
    int down = p[n - 1] + 2 * p[n] + p[n + 1] - p[-n - 1] - 2 * p[-n] - p[1 - n];
    out[y * n + x] = min(abs(across) + abs(down), 255u);
}
