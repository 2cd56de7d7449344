__kernel void k(__global const double* atoms, __global double* potential, int count, int n) {
    int x = get_global_id(0), y = get_global_id(1);
    double sum = 0;
    for (int a = 0; a < 4 * count; a += 4) {
        double dx = 0.01 * x - atoms[a], dy = 0.01 * y - atoms[a + 1], dz = atoms[a + 2];
        sum += atoms[a + 3] / sqrt(dx * dx + dy * dy + dz * dz);
    }
    potential[y * n + x] = sum;
}
