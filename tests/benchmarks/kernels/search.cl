__kernel void k(__global const int* sorted, __global const int* wanted, __global int* places, int size, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    int key = wanted[i], low = 0, high = size;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}
