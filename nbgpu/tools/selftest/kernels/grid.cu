#include <cooperative_groups.h>

__global__ void reverse(int* x) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int i = grid.thread_rank(), value = x[i];
    grid.sync();
    x[grid.size() - 1 - i] = value;
}
