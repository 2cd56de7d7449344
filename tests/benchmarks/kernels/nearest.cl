__kernel void k(__global const float* points, __global const float* centres, __global int* labels, int count, int size) {
    int i = get_global_id(0), nearest = 0;
    float least = INFINITY;
    for (int c = 0; c < count; ++c) {
        float distance = 0;
        for (int d = 0; d < size; ++d) {
            float gap = points[i * size + d] - centres[c * size + d];
            distance += gap * gap;
        }
        if (distance < least) least = distance, nearest = c;
    }
    labels[i] = nearest;
}
