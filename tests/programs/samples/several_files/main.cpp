#include <cstdio>
#include "norm.h"

int main() {
    float x[] = {3, 4, 12};
    std::printf("%g %g\n", norm_on_gpu(x, 3), norm_on_cpu(x, 3));
}
/* prints:
13 13
*/
