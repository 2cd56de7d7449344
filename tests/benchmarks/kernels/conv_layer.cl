__kernel void k(__global const float* in, __global const float* weights, __global float* out, int channels, int side) {
    int i = get_global_id(0), inner = side - 2, x = i % inner, y = i / inner % inner, filter = i / (inner * inner);
    float sum = 0;
    for (int c = 0; c < channels; ++c)
        for (int p = 0; p < 3; ++p)
            for (int q = 0; q < 3; ++q)
                sum += in[(c * side + y + p) * side + x + q] * weights[((filter * channels + c) * 3 + p) * 3 + q];
    out[i] = fmax(sum, 0);
}
