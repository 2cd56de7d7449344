#define ONE 1

__kernel void mistake(__global int* x) {
    x[0] = ONE;
    x[1] = undeclared;
}
