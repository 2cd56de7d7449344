// Cooperative groups, for the grid, blocks, tiles and sets of lanes.
#pragma once
#pragma clang system_header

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
    struct arrival_token {};
    static __NBGPU_DEVICE_FN arrival_token barrier_arrive() { return {}; }
    static __NBGPU_DEVICE_FN void barrier_wait(arrival_token &&) { sync(); }
    static __NBGPU_DEVICE_FN unsigned thread_rank() { return thread_group(0).thread_rank(); }
    static __NBGPU_DEVICE_FN unsigned num_threads() { return thread_group(0).num_threads(); }
    static __NBGPU_DEVICE_FN unsigned size() { return num_threads(); }
    static __NBGPU_DEVICE_FN dim3 group_index() { return blockIdx; }
    static __NBGPU_DEVICE_FN dim3 thread_index() { return threadIdx; }
    static __NBGPU_DEVICE_FN dim3 dim_threads() { return blockDim; }
    static __NBGPU_DEVICE_FN dim3 group_dim() { return blockDim; }
};

// Or each kernel that syncs a `thread_group` would have to run as threads, with all its blocks resident.
#define __NBGPU_NO_THREAD_GROUP \
    __device__ operator thread_group() const __attribute__((unavailable( \
        "on the cpu device a grid or a tile of several warps is no `thread_group`; take it as a template's parameter")));

class grid_group {
  public:
    __NBGPU_NO_THREAD_GROUP
    static __NBGPU_DEVICE_FN void sync() { __nbgpu_grid_barrier(); }
    static __NBGPU_DEVICE_FN bool is_valid() { return __nbgpu_is_cooperative(); }
    struct arrival_token {};
    static __NBGPU_DEVICE_FN arrival_token barrier_arrive() { return {}; }
    static __NBGPU_DEVICE_FN void barrier_wait(arrival_token &&) { sync(); }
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

template <unsigned Size, bool = (Size > warpSize)> class __tile_of : public coalesced_group {
  public:
    template <class Parent> __NBGPU_DEVICE_FN explicit __tile_of(const Parent &parent)
        : coalesced_group(thread_group(0).__tile(Size), parent.thread_rank() / Size,
                          (parent.size() + Size - 1) / Size) {}
    static __NBGPU_DEVICE_FN constexpr unsigned num_threads() { return Size; }
    static __NBGPU_DEVICE_FN constexpr unsigned size() { return Size; }
    static __NBGPU_DEVICE_FN unsigned thread_rank() { return __nbgpu_lane & (Size - 1); }
    template <class T> __NBGPU_DEVICE_FN T shfl_xor(T value, unsigned flip) const {
        return __nbgpu::shuffle(__lanes(), value, __nbgpu::lane_xor(flip, Size));
    }
};

// Several warps.
template <unsigned Size> class __tile_of<Size, true> {
#ifdef __HIP__
    static_assert(Size <= warpSize, "in HIP a tile is at most one wavefront: combine the tiles through shared memory");
#endif
    static_assert(Size <= 512, "a tile has at most 512 threads");
    unsigned __meta_rank, __meta_size;

  public:
    template <class Parent> __NBGPU_DEVICE_FN explicit __tile_of(const Parent &parent)
        : __meta_rank(parent.thread_rank() / Size), __meta_size((parent.size() + Size - 1) / Size) {}
    __NBGPU_DEVICE_FN unsigned meta_group_rank() const { return __meta_rank; }
    __NBGPU_DEVICE_FN unsigned meta_group_size() const { return __meta_size; }
    static __NBGPU_DEVICE_FN constexpr unsigned num_threads() { return Size; }
    static __NBGPU_DEVICE_FN constexpr unsigned size() { return Size; }
    static __NBGPU_DEVICE_FN unsigned thread_rank() { return thread_block::thread_rank() & (Size - 1); }
    static __NBGPU_DEVICE_FN void sync() { __nbgpu_tile_barrier(Size, 0, 0); }

    template <class T> static __NBGPU_DEVICE_FN T shfl(T value, unsigned rank) {
        auto exchange = [](int, unsigned long word, int from) __attribute__((nodebug)) {
            return __nbgpu_tile_barrier(Size, word, from);
        };
        return __nbgpu::shuffle(exchange, value, rank % Size);
    }
    static __NBGPU_DEVICE_FN int any(int vote) {
        int found = vote != 0;
        for (unsigned flip = Size / 2; flip; flip /= 2) found |= shfl(found, thread_rank() ^ flip);
        return found;
    }
    static __NBGPU_DEVICE_FN int all(int vote) { return !any(!vote); }
    __NBGPU_NO_THREAD_GROUP
};

template <unsigned Size, class Parent = void> class thread_block_tile;

template <unsigned Size> class thread_block_tile<Size, void> : public __tile_of<Size> {
    static_assert(Size && (Size & (Size - 1)) == 0, "a tile's size must be a power of two");

  public:
    using __tile_of<Size>::__tile_of;
};

template <unsigned Size, class Parent> class thread_block_tile : public thread_block_tile<Size, void> {
  public:
    using thread_block_tile<Size, void>::thread_block_tile;
};

__NBGPU_DEVICE_FN thread_block this_thread_block() { return thread_block(0); }
// Before sm_80, tiles of several warps meet in this. Here the engine has them meet.
template <unsigned MostThreads = 1024> struct block_tile_memory {};
template <unsigned Most> __NBGPU_DEVICE_FN thread_block this_thread_block(block_tile_memory<Most> &) { return thread_block(0); }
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
template <class Group, class F, class... A> __NBGPU_DEVICE_FN void invoke_one(const Group &group, F &&call, A &&...given) {
    if (group.thread_rank() == 0) call(static_cast<A &&>(given)...);
}

// Where CUDA 11 had the large tiles.
namespace experimental {
template <unsigned LargestValue = 8, unsigned MostThreads = 1024>
using block_tile_memory = cooperative_groups::block_tile_memory<MostThreads>;
using cooperative_groups::this_thread_block;
using cooperative_groups::tiled_partition;
}

}  // namespace cooperative_groups
