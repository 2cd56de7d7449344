__kernel void k(__global const float* in, __global float* out, int tokens, int heads, int size, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    int d = i % size, token = i / size % tokens, head = i / (size * tokens) % heads, batch = i / (size * tokens * heads);
    out[i] = in[((batch * tokens + token) * heads + head) * size + d];
}
