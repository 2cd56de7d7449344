// Reductions and scans. Apart from groups.h, as sources that do not ask for them have a `reduce` of their own.
#pragma once
#pragma clang system_header

#include "groups.h"

namespace cooperative_groups {

#define __NBGPU_FUNCTOR(name, value) \
    template <class T> struct name { __NBGPU_DEVICE_FN T operator()(T a, T b) const { return value; } };
__NBGPU_FUNCTOR(plus, a + b) __NBGPU_FUNCTOR(less, b < a ? b : a) __NBGPU_FUNCTOR(greater, a < b ? b : a)
__NBGPU_FUNCTOR(bit_and, a & b) __NBGPU_FUNCTOR(bit_or, a | b) __NBGPU_FUNCTOR(bit_xor, a ^ b)
#undef __NBGPU_FUNCTOR

template <class T, class F = plus<T>> __NBGPU_DEVICE_FN T inclusive_scan(const coalesced_group &group, T value, F combine = {}) {
    for (unsigned delta = 1; delta < group.size(); delta *= 2) {
        T before = group.shfl_up(value, delta);
        if (group.thread_rank() >= delta) value = combine(before, value);
    }
    return value;
}
template <class T, class F = plus<T>> __NBGPU_DEVICE_FN T exclusive_scan(const coalesced_group &group, T value, F combine = {}) {
    T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() ? before : T{};
}
template <class T, class F> __NBGPU_DEVICE_FN T reduce(const coalesced_group &group, T value, F combine) {
    return group.shfl(inclusive_scan(group, value, combine), group.size() - 1);
}
template <unsigned Size, class T, class F> __NBGPU_DEVICE_FN T reduce(const thread_block_tile<Size> &tile, T value, F combine) {
    for (unsigned flip = Size / 2; flip; flip /= 2) {
        if constexpr (Size > warpSize) value = combine(value, tile.shfl(value, tile.thread_rank() ^ flip));
        else value = combine(value, tile.shfl_xor(value, flip));
    }
    return value;
}

template <unsigned Size, class T, class F = plus<T>>
__NBGPU_DEVICE_FN T inclusive_scan(const __tile_of<Size, true> &tile, T value, F combine = {}) {
    for (unsigned delta = 1; delta < Size; delta *= 2) {
        T before = tile.shfl(value, tile.thread_rank() - delta);
        if (tile.thread_rank() >= delta) value = combine(before, value);
    }
    return value;
}
template <unsigned Size, class T, class F = plus<T>>
__NBGPU_DEVICE_FN T exclusive_scan(const __tile_of<Size, true> &tile, T value, F combine = {}) {
    T before = tile.shfl(inclusive_scan(tile, value, combine), tile.thread_rank() - 1);
    return tile.thread_rank() ? before : T{};
}

}  // namespace cooperative_groups
