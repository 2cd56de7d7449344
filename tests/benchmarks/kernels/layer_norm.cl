float sum_of(float value, __local float* s) {
    int t = get_local_id(0);
    s[t] = value;
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (t < step) s[t] += s[t + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    value = s[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

__kernel void k(__global const float* in, __global const float* weight, __global const float* bias, __global float* out, int n) {
    __local float s[128];
    int t = get_local_id(0), step = get_local_size(0);
    __global const float* x = in + get_group_id(0) * n;
    float sum = 0, squares = 0;
    for (int i = t; i < n; i += step) sum += x[i];
    float mean = sum_of(sum, s) / n;
    for (int i = t; i < n; i += step) squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrt(sum_of(squares, s) / n + 1e-5f);
    for (int i = t; i < n; i += step) out[get_group_id(0) * n + i] = (x[i] - mean) * scale * weight[i] + bias[i];
}
