/* Every other function of ROCm's that the wheel links. stubs.inc names them, and is made from the wheel. */

#include <stdio.h>

enum { NOT_SUPPORTED = 801 };

static int missing(const char *name) {
    fprintf(stderr, "mock HIP: %s is not there\n", name);
    return NOT_SUPPORTED;
}

#define STUB(name) __attribute__((weak)) int name(void) { return missing(#name); }
#include "stubs.inc"
