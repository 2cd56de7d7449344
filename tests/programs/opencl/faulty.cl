__kernel void store(__global int *x)
{
    x[get_global_id(0)] = 1; // store
}
__kernel void clash(__global int *x) {
    x[0] = get_global_id(0); // clash
}
__kernel void add(__global int *x) {
    x[get_global_id(0)] += 1; // add
}
__kernel void tile(__global int *x, __local int *tile) {
    tile[get_local_id(0)] = 1; // tile
}
#define TILE 4
__kernel void square(__global int *x) {
    __local int tile[TILE];
    tile[get_local_id(0)] = 1; // square
    x[get_global_id(0)] = tile[get_local_id(0)];
}
__kernel void spin(volatile __global int *x) { while (*x != 7) {} }
__kernel void speak(__global int *x) { printf("spoken\n"); }
__kernel void paint(__write_only image2d_t picture) {
    write_imagef(picture, (int2)(get_global_id(0), 0), 1); // paint
}
