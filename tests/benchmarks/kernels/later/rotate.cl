__kernel void k(__global const float* in, __global float* out, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    float u = 0.875f * (x - n / 2) - 0.5f * (y - n / 2) + n / 2, v = 0.5f * (x - n / 2) + 0.875f * (y - n / 2) + n / 2;
    int left = floor(u), top = floor(v);
    float p = u - left, q = v - top, value = 0;
    if (left >= 0 && top >= 0 && left < n - 1 && top < n - 1) {
        int i = top * n + left;
        value = mix(mix(in[i], in[i + 1], p), mix(in[i + n], in[i + n + 1], p), q);
    }
    out[y * n + x] = value;
}
