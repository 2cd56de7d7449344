// args: ["-n", "6", "two words"]
#include <stdio.h>
#include <unistd.h>

__global__ void scan(int *x, int n) {
    for (int step = 1; step < n; step *= 2) {
        int left = threadIdx.x >= step ? x[threadIdx.x - step] : 0;
        __syncthreads();
        x[threadIdx.x] += left;
        __syncthreads();
    }
}

int main(int argc, char *argv[]) {
    int n = getopt(argc, argv, "n:") == 'n' ? atoi(optarg) : 1, *x;
    cudaMallocManaged(&x, n * sizeof(int));
    for (int i = 0; i < n; i++) x[i] = i + 1;
    scan<<<1, n>>>(x, n);
    cudaDeviceSynchronize();
    for (int i = 0; i < n; i++) printf("%d ", x[i]);
    puts(argv[optind]);
}
/* prints:
1 3 6 10 15 21 two words
*/
