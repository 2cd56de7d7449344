// Some lanes of each warp take a branch, and the last warp is not full. ROCm traps unless a mask is exactly right.
__global__ void masks(const int* x, int* out) {
    int i = threadIdx.x;
    unsigned long long odd = __ballot_sync(__activemask(), i & 1);
    if (i & 1) out[i] = __shfl_sync(odd, x[i], 1) + __popcll(odd);
}
