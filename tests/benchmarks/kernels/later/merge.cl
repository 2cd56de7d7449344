__kernel void k(__global const int* a, __global const int* b, __global int* out, int n) {
    int i = get_global_id(0), low = max(0, i - n), high = min(i, n);
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (a[middle] <= b[i - 1 - middle]) low = middle + 1;
        else high = middle;
    }
    int j = i - low;
    out[i] = j >= n || (low < n && a[low] <= b[j]) ? a[low] : b[j];
}
