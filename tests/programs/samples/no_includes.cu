// Everything here but printf comes with nvcc's own headers.
#include <cstdio>

__global__ void root(double *x) { x[threadIdx.x] = sqrt(x[threadIdx.x]); }

int main() {
    uint count = max(2, min(4, 9));
    double *x = (double *)calloc(count, sizeof(double)), *d, squares[] = {1, 4, 9, 16};
    memcpy(x, squares, sizeof squares);
    cudaMalloc(&d, sizeof squares);
    cudaMemcpy(d, x, sizeof squares, cudaMemcpyDefault);
    root<<<1, count>>>(d);
    cudaMemcpy(x, d, sizeof squares, cudaMemcpyDefault);
    if (time(NULL) <= 0 || clock() < 0) exit(1);
    printf("%g %g %c %d %d\n", x[3], fabs(pow(-x[1], 3)), toupper('a'), atoi("12"), rand());
}
/* prints:
4 8 A 12 1804289383
*/
