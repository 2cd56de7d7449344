// Cooperative groups in terms of barriers and warp functions, for the passes that go to OpenCL.
namespace cooperative_groups {

__device__ unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ unsigned block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

// The block, or a tile of it. Either waits for the whole work-group.
struct thread_group {
    unsigned count;
    static __device__ void sync() { __syncthreads(); }
    __device__ unsigned size() const { return count; }
    __device__ unsigned num_threads() const { return count; }
    __device__ unsigned thread_rank() const { return block_rank() % count; }
};

struct thread_block {
    static __device__ void sync() { __syncthreads(); }
    static __device__ unsigned size() { return block_size(); }
    static __device__ unsigned num_threads() { return block_size(); }
    static __device__ unsigned thread_rank() { return block_rank(); }
    static __device__ dim3 group_index() { return blockIdx; }
    static __device__ dim3 thread_index() { return threadIdx; }
    static __device__ dim3 group_dim() { return blockDim; }
    static __device__ dim3 dim_threads() { return blockDim; }
    __device__ operator thread_group() const { return {block_size()}; }
};

struct grid_group {
    __device__ void sync() const __attribute__((unavailable("OpenCL C cannot sync a grid, so split the kernel in two here")));
    static __device__ unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static __device__ unsigned long long block_rank() { return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static __device__ unsigned long long size() { return num_blocks() * block_size(); }
    static __device__ unsigned long long num_threads() { return size(); }
    static __device__ unsigned long long thread_rank() { return block_rank() * block_size() + thread_block::thread_rank(); }
};

template <unsigned Size> struct warp_tile {
    static __device__ void sync() { __syncwarp(); }
    static __device__ constexpr unsigned size() { return Size; }
    static __device__ constexpr unsigned num_threads() { return Size; }
    static __device__ unsigned thread_rank() { return block_rank() % Size; }
    static __device__ unsigned meta_group_rank() { return block_rank() / Size; }
    static __device__ unsigned meta_group_size() { return (block_size() + Size - 1) / Size; }
    template <class T> static __device__ T shfl(T value, int rank) {
        if constexpr (__is_class(T)) {
            for (int i = 0; i < sizeof(T) / 4; ++i) ((int*)&value)[i] = shfl(((int*)&value)[i], rank);
            static_assert(sizeof(T) % 4 == 0, "a tile shuffles only whole words");
            return value;
        } else return __shfl_sync(~0ull, value, rank, Size);
    }
    template <class T> static __device__ T shfl_up(T value, int delta) {
        if constexpr (__is_class(T)) {
            for (int i = 0; i < sizeof(T) / 4; ++i) ((int*)&value)[i] = shfl_up(((int*)&value)[i], delta);
            static_assert(sizeof(T) % 4 == 0, "a tile shuffles only whole words");
            return value;
        } else return __shfl_up_sync(~0ull, value, delta, Size);
    }
    template <class T> static __device__ T shfl_down(T value, int delta) {
        if constexpr (__is_class(T)) {
            for (int i = 0; i < sizeof(T) / 4; ++i) ((int*)&value)[i] = shfl_down(((int*)&value)[i], delta);
            static_assert(sizeof(T) % 4 == 0, "a tile shuffles only whole words");
            return value;
        } else return __shfl_down_sync(~0ull, value, delta, Size);
    }
    template <class T> static __device__ T shfl_xor(T value, int flip) {
        if constexpr (__is_class(T)) {
            for (int i = 0; i < sizeof(T) / 4; ++i) ((int*)&value)[i] = shfl_xor(((int*)&value)[i], flip);
            static_assert(sizeof(T) % 4 == 0, "a tile shuffles only whole words");
            return value;
        } else return __shfl_xor_sync(~0ull, value, flip, Size);
    }
    static __device__ unsigned ballot(int vote) {
        return (unsigned)__ballot_sync(~0ull, vote) >> (block_rank() % 32 / Size * Size) & ~0u >> (32 - Size);
    }
    static __device__ int any(int vote) { return ballot(vote) != 0; }
    static __device__ int all(int vote) { return ballot(!vote) == 0; }
    __device__ operator thread_group() const { return {Size}; }
};
template <unsigned Size, class Parent = void> using thread_block_tile = warp_tile<Size>;

// The lanes of a warp that got here together.
struct coalesced_group {
    unsigned mask;
    static __device__ void sync() { __syncwarp(); }
    __device__ unsigned size() const { return __popc(mask); }
    __device__ unsigned num_threads() const { return __popc(mask); }
    __device__ unsigned thread_rank() const { return __popc(mask & ((1u << block_rank() % 32) - 1)); }
    __device__ int lane(unsigned rank) const {
        unsigned rest = mask;
        while (rank--) rest &= rest - 1;
        return __ffs(rest) - 1;
    }
    template <class T> __device__ T shfl(T value, unsigned rank) const { return __shfl_sync(~0ull, value, lane(rank % size())); }
    template <class T> __device__ T shfl_up(T value, unsigned delta) const {
        return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
    }
    template <class T> __device__ T shfl_down(T value, unsigned delta) const {
        return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0));
    }
    __device__ unsigned ballot(int vote) const {
        unsigned votes = __ballot_sync(~0ull, vote), ranks = 0;
        for (unsigned rank = 0; rank < size(); ++rank) ranks |= (votes >> lane(rank) & 1) << rank;
        return ranks;
    }
    __device__ int any(int vote) const { return (__ballot_sync(~0ull, vote) & mask) != 0; }
    __device__ int all(int vote) const { return (__ballot_sync(~0ull, !vote) & mask) == 0; }
};

__device__ coalesced_group coalesced_threads() { return {(unsigned)__activemask()}; }
__device__ thread_block this_thread_block() { return {}; }
__device__ grid_group this_grid() { return {}; }
template <unsigned Size, class Parent> __device__ warp_tile<Size> tiled_partition(const Parent& parent) {
    static_assert(Size <= 32, "OpenCL C has no barrier for a tile of several warps");
    return {};
}
__device__ thread_group tiled_partition(thread_group parent, unsigned size) { return {size}; }
template <class Group> __device__ void sync(Group group) { group.sync(); }
template <class Group> __device__ void synchronize(Group group) { group.sync(); }

template <class T> struct plus { __device__ T operator()(T a, T b) const { return a + b; } };
template <class T> struct less { __device__ T operator()(T a, T b) const { return b < a ? b : a; } };
template <class T> struct greater { __device__ T operator()(T a, T b) const { return a < b ? b : a; } };
template <class T> struct bit_and { __device__ T operator()(T a, T b) const { return a & b; } };
template <class T> struct bit_or { __device__ T operator()(T a, T b) const { return a | b; } };
template <class T> struct bit_xor { __device__ T operator()(T a, T b) const { return a ^ b; } };

template <unsigned Size, class T, class Operation> __device__ T reduce(warp_tile<Size> group, T value, Operation operation) {
    for (int flip = Size / 2; flip > 0; flip /= 2) value = operation(value, group.shfl_xor(value, flip));
    return value;
}
template <class T, class Operation = plus<T>>
__device__ T inclusive_scan(coalesced_group group, T value, Operation operation = {}) {
    for (int delta = 1; delta < 32; delta *= 2) {
        T earlier = group.shfl_up(value, delta);
        if (group.thread_rank() >= delta) value = operation(earlier, value);
    }
    return value;
}
template <class T, class Operation = plus<T>>
__device__ T exclusive_scan(coalesced_group group, T value, Operation operation = {}) {
    T earlier = group.shfl_up(inclusive_scan(group, value, operation), 1);
    return group.thread_rank() ? earlier : 0;
}
template <class T, class Operation> __device__ T reduce(coalesced_group group, T value, Operation operation) {
    return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}
template <unsigned Size, class T, class Operation = plus<T>>
__device__ T inclusive_scan(warp_tile<Size> group, T value, Operation operation = {}) {
    for (int delta = 1; delta < Size; delta *= 2) {
        T earlier = group.shfl_up(value, delta);
        if (group.thread_rank() >= delta) value = operation(earlier, value);
    }
    return value;
}
template <unsigned Size, class T, class Operation = plus<T>>
__device__ T exclusive_scan(warp_tile<Size> group, T value, Operation operation = {}) {
    T earlier = group.shfl_up(inclusive_scan(group, value, operation), 1);
    return group.thread_rank() ? earlier : 0;
}

}
