struct Span { int length; int* data; };

__global__ void add_rows(Span out, const int* const* rows) {
    if (threadIdx.x < out.length) out.data[threadIdx.x] = rows[0][threadIdx.x] + rows[1][threadIdx.x];
}
