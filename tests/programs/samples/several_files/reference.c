#include <math.h>
#include "norm.h"

float norm_on_cpu(const float *x, int n) {
    float new = 0;
    while (n--) new += x[n] * x[n];
    return sqrtf(new);
}
