#include <omp.h>
#include <stdio.h>
#include <sys/stat.h>

__global__ void grey(const uchar3 *colour, unsigned char *out) {
    uchar3 pixel = colour[threadIdx.x];
    out[threadIdx.x] = (pixel.x + pixel.y + pixel.z) / 3;
}

int main() {
    uchar3 *colour;
    unsigned char *out;
    struct stat facts;
    double start = omp_get_wtime();
    cudaMallocManaged(&colour, 6 * sizeof(uchar3)), cudaMallocManaged(&out, 6);
#pragma omp parallel for
    for (int i = 0; i < 6; i++) colour[i] = make_uchar3(10 * i, 20 * i, 30 * i);
    grey<<<1, 6>>>(colour, out);
    cudaDeviceSynchronize();
    FILE *file = fopen("grey.pgm", "w+b");
    fprintf(file, "P5 3 2 255\n"), fwrite(out, 1, 6, file), fseek(file, -1, SEEK_END);
    stat("grey.pgm", &facts);
    printf("%ld bytes, last %d, %d\n", facts.st_size, fgetc(file), omp_get_wtime() >= start);
}
/* prints:
17 bytes, last 100, 1
*/
