float uniform_from(uint* state) {
    *state ^= *state << 13, *state ^= *state >> 17, *state ^= *state << 5;
    return (*state >> 20) * (1.0f / 4096);
}

__kernel void k(__global int* hits, int throws) {
    uint state = get_global_id(0) * 2654435761u + 1;
    int inside = 0;
    for (int i = 0; i < throws; ++i) {
        float x = uniform_from(&state), y = uniform_from(&state);
        if (x * x + y * y < 1) ++inside;
    }
    hits[get_global_id(0)] = inside;
}
