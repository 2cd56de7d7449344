namespace shapes {
template <class T> struct Line {
    T slope, offset;
    __device__ T operator()(T x) const { return slope * x + offset; }
};

template <class T, int N = 1> __global__ void repeat(T* x, T slope) {
    Line<T> line{slope, T(N)};
    auto twice = [&](auto value) { return line(line(value)); };
    x[threadIdx.x] = twice(x[threadIdx.x]);
}
}
