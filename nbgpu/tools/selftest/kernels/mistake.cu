#include <math.h>

__global__ void mistake(int* x) {
    x[0] = 1;
    x[1] = undeclared;
}
