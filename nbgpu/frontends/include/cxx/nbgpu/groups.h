// Cooperative groups, for blocks, tiles and sets of lanes.
#pragma once
#pragma clang system_header

#define __NBGPU_NO_GRID_SYNC __attribute__((unavailable("nbgpu: grid-wide sync")))

namespace cooperative_groups {

// Any group: the lanes in a mask, or the whole block when the mask is empty.
class thread_group {
  public:
    __NBGPU_DEVICE_FN explicit thread_group(unsigned long mask, unsigned rank = 0, unsigned count = 1)
        : __mask(mask), __meta_rank(rank), __meta_size(count) {}

    __NBGPU_DEVICE_FN void sync() const {
        if (__mask) __nbgpu::masked{__mask}(__NBGPU_BALLOT, 0);
        else __syncthreads();
    }
    __NBGPU_DEVICE_FN unsigned num_threads() const {
        return __mask ? __popcll(__mask) : blockDim.x * blockDim.y * blockDim.z;
    }
    __NBGPU_DEVICE_FN unsigned size() const { return num_threads(); }
    __NBGPU_DEVICE_FN unsigned thread_rank() const {
        if (__mask) return __popcll(__mask & ((1ul << __nbgpu_lane) - 1));
        return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    }

    // The lane that holds a rank.
    __NBGPU_DEVICE_FN int __lane(unsigned rank) const {
        unsigned long rest = __mask;
        int first = __ffsll(rest) - 1;
        if (((rest >> first) & ((rest >> first) + 1)) == 0) return first + rank;
        while (rank--) rest &= rest - 1;
        return __ffsll(rest) - 1;
    }
    // The lanes of the tile of `size` threads that this thread falls in.
    __NBGPU_DEVICE_FN unsigned long __tile(unsigned size) const {
        if (!__mask) return ~0ul >> (64 - size) << (__nbgpu_lane & -size);
        unsigned first = thread_rank() & -size, last = min(first + size, num_threads()) - 1;
        return __mask & ~0ul << __lane(first) & ~0ul >> (63 - __lane(last));
    }

    unsigned long __mask;
    unsigned __meta_rank, __meta_size;
};

class thread_block : public thread_group {
  public:
    __NBGPU_DEVICE_FN explicit thread_block(int) : thread_group(0) {}
    static __NBGPU_DEVICE_FN void sync() { __syncthreads(); }
    static __NBGPU_DEVICE_FN unsigned thread_rank() { return thread_group(0).thread_rank(); }
    static __NBGPU_DEVICE_FN unsigned num_threads() { return thread_group(0).num_threads(); }
    static __NBGPU_DEVICE_FN unsigned size() { return num_threads(); }
    static __NBGPU_DEVICE_FN dim3 group_index() { return blockIdx; }
    static __NBGPU_DEVICE_FN dim3 thread_index() { return threadIdx; }
    static __NBGPU_DEVICE_FN dim3 dim_threads() { return blockDim; }
    static __NBGPU_DEVICE_FN dim3 group_dim() { return blockDim; }
};

class grid_group {
  public:
    __device__ void sync() const __NBGPU_NO_GRID_SYNC;
    static __NBGPU_DEVICE_FN bool is_valid() { return true; }
    static __NBGPU_DEVICE_FN unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
    static __NBGPU_DEVICE_FN unsigned long long block_rank() {
        return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    }
    static __NBGPU_DEVICE_FN unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
    static __NBGPU_DEVICE_FN unsigned long long size() { return num_threads(); }
    static __NBGPU_DEVICE_FN unsigned long long thread_rank() {
        return block_rank() * thread_block::size() + thread_block::thread_rank();
    }
    static __NBGPU_DEVICE_FN dim3 block_index() { return blockIdx; }
    static __NBGPU_DEVICE_FN dim3 dim_blocks() { return gridDim; }
    static __NBGPU_DEVICE_FN dim3 group_dim() { return gridDim; }
};

// Lanes of one warp. Shuffles and ballots count in ranks within the group.
class coalesced_group : public thread_group {
  public:
    using thread_group::thread_group;
    __NBGPU_DEVICE_FN unsigned meta_group_rank() const { return __meta_rank; }
    __NBGPU_DEVICE_FN unsigned meta_group_size() const { return __meta_size; }
    __NBGPU_DEVICE_FN void sync() const { __lanes()(__NBGPU_BALLOT, 0); }

    template <class T> __NBGPU_DEVICE_FN T shfl(T value, unsigned rank) const {
        return __nbgpu::shuffle(__lanes(), value, __lane(rank % size()));
    }
    template <class T> __NBGPU_DEVICE_FN T shfl_up(T value, unsigned delta) const {
        return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
    }
    template <class T> __NBGPU_DEVICE_FN T shfl_down(T value, unsigned delta) const {
        return shfl(value, thread_rank() + (delta < size() - thread_rank() ? delta : 0));
    }
    __NBGPU_DEVICE_FN int any(int vote) const { return __lanes()(__NBGPU_BALLOT, vote) != 0; }
    __NBGPU_DEVICE_FN int all(int vote) const { return !any(!vote); }
    __NBGPU_DEVICE_FN __nbgpu::lane_mask ballot(int vote) const { return __ranks(__lanes()(__NBGPU_BALLOT, vote)); }
    template <class T> __NBGPU_DEVICE_FN __nbgpu::lane_mask match_any(T value) const {
        return __ranks(__lanes()(__NBGPU_MATCH, __nbgpu::bits(value)));
    }
    template <class T> __NBGPU_DEVICE_FN __nbgpu::lane_mask match_all(T value, int &same) const {
        __nbgpu::lane_mask equal = match_any(value);
        same = equal == ballot(1);
        return same ? equal : 0;
    }

    __NBGPU_DEVICE_FN __nbgpu::masked __lanes() const { return {__mask}; }
    __NBGPU_DEVICE_FN unsigned long __ranks(unsigned long lanes) const {
        unsigned long ranks = 0, bit = 1;
        for (unsigned long rest = __mask; rest; rest &= rest - 1, bit <<= 1)
            if (lanes & rest & -rest) ranks |= bit;
        return ranks;
    }
};

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public coalesced_group {
    static_assert(Size && (Size & (Size - 1)) == 0, "a tile's size must be a power of two");
    static_assert(Size <= warpSize, "nbgpu: large tile");

  public:
    __NBGPU_DEVICE_FN explicit thread_block_tile(const thread_group &parent)
        : coalesced_group(thread_group(0).__tile(Size), parent.thread_rank() / Size,
                          (parent.size() + Size - 1) / Size) {}
    static __NBGPU_DEVICE_FN constexpr unsigned num_threads() { return Size; }
    static __NBGPU_DEVICE_FN constexpr unsigned size() { return Size; }
    static __NBGPU_DEVICE_FN unsigned thread_rank() { return __nbgpu_lane & (Size - 1); }
    template <class T> __NBGPU_DEVICE_FN T shfl_xor(T value, unsigned flip) const {
        return __nbgpu::shuffle(__lanes(), value, __nbgpu::lane_xor(flip, Size));
    }
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size, void> {
  public:
    using thread_block_tile<Size, void>::thread_block_tile;
};

__NBGPU_DEVICE_FN thread_block this_thread_block() { return thread_block(0); }
__NBGPU_DEVICE_FN grid_group this_grid() { return {}; }
__NBGPU_DEVICE_FN coalesced_group coalesced_threads() {
    return coalesced_group(__nbgpu::converged{}(__NBGPU_BALLOT, 1));
}
__NBGPU_DEVICE_FN thread_block_tile<1> this_thread() { return thread_block_tile<1>(this_thread_block()); }

template <unsigned Size, class Parent>
__NBGPU_DEVICE_FN thread_block_tile<Size, Parent> tiled_partition(const Parent &parent) {
    return thread_block_tile<Size, Parent>(parent);
}
__NBGPU_DEVICE_FN coalesced_group tiled_partition(const thread_group &parent, unsigned size) {
    if (!size || (size & (size - 1)) || size > warpSize)
        __nbgpu_assertion_failed("the tile's size is a power of two, and at most warpSize");
    return coalesced_group(parent.__tile(size), parent.thread_rank() / size, (parent.size() + size - 1) / size);
}
template <class T> __NBGPU_DEVICE_FN coalesced_group labeled_partition(const coalesced_group &parent, T label) {
    return coalesced_group(parent.__lanes()(__NBGPU_MATCH, __nbgpu::bits(label)));
}
__NBGPU_DEVICE_FN coalesced_group binary_partition(const coalesced_group &parent, bool side) {
    return labeled_partition(parent, side);
}

template <class Group> __NBGPU_DEVICE_FN void sync(const Group &group) { group.sync(); }
template <class Group> __NBGPU_DEVICE_FN void synchronize(const Group &group) { group.sync(); }
template <class Group> __NBGPU_DEVICE_FN auto thread_rank(const Group &group) { return group.thread_rank(); }
template <class Group> __NBGPU_DEVICE_FN auto group_size(const Group &group) { return group.size(); }
__device__ void sync(const grid_group &) __NBGPU_NO_GRID_SYNC;

}  // namespace cooperative_groups
