// OpenCL C's work-group and sub-group functions, in CUDA's words. A sub-group is a warp.
// The engine includes all of this through builtins_groups.h. A port takes the sections that it needs, in the format
// of porting/library.py, without the lines that start with CHECK, and finds the rest in from_opencl.cu.

//: get_sub_group_id
//+ place_in_group
__device__ inline unsigned get_sub_group_id() { return place_in_group() / warpSize; }

//: get_num_sub_groups
//+ group_items
__device__ inline unsigned get_num_sub_groups() { return (group_items() + warpSize - 1) / warpSize; }

//: get_enqueued_num_sub_groups
//+ enqueued_items
__device__ inline unsigned get_enqueued_num_sub_groups() { return (enqueued_items() + warpSize - 1) / warpSize; }

//: get_max_sub_group_size
//+ enqueued_items
__device__ inline unsigned get_max_sub_group_size() { return enqueued_items() < warpSize ? enqueued_items() : warpSize; }

//: get_sub_group_size
//+ group_items get_sub_group_id
__device__ inline unsigned get_sub_group_size() {
    unsigned left = group_items() - get_sub_group_id() * warpSize;
    return left < warpSize ? left : warpSize;
}

//: largest_of
template <class T> __device__ inline T largest_of() {
    if constexpr (T(0.5f) != 0) return __int_as_float(0x7f800000);
    else return T(~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T(1))));
}

//: by_add
struct by_add {
    template <class T> __device__ static T start() { return 0; }
    template <class T> __device__ static T join(T a, T b) { return a + b; }
};

//: by_mul
struct by_mul {
    template <class T> __device__ static T start() { return 1; }
    template <class T> __device__ static T join(T a, T b) { return a * b; }
};

//: by_min
//+ largest_of
struct by_min {
    template <class T> __device__ static T start() { return largest_of<T>(); }
    template <class T> __device__ static T join(T a, T b) { return b < a ? b : a; }
};

//: by_max
//+ largest_of
struct by_max {
    template <class T> __device__ static T start() { return T(-1) < T(1) ? T(T(-1) - largest_of<T>()) : T(0); }
    template <class T> __device__ static T join(T a, T b) { return a < b ? b : a; }
};

//: by_and
struct by_and {
    template <class T> __device__ static T start() { return T(-1); }
    template <class T> __device__ static T join(T a, T b) { return a & b; }
};

//: by_or
struct by_or {
    template <class T> __device__ static T start() { return 0; }
    template <class T> __device__ static T join(T a, T b) { return a | b; }
};

//: by_xor
struct by_xor {
    template <class T> __device__ static T start() { return 0; }
    template <class T> __device__ static T join(T a, T b) { return a ^ b; }
};

//: by_logical_and
struct by_logical_and {
    template <class T> __device__ static T start() { return 1; }
    template <class T> __device__ static T join(T a, T b) { return a && b; }
};

//: by_logical_or
struct by_logical_or {
    template <class T> __device__ static T start() { return 0; }
    template <class T> __device__ static T join(T a, T b) { return a || b; }
};

//: by_logical_xor
struct by_logical_xor {
    template <class T> __device__ static T start() { return 0; }
    template <class T> __device__ static T join(T a, T b) { return !a != !b; }
};

//: value_of_lane
//+ word_of_lane
// If `Whole`, all of the sub-group comes here; otherwise it is among the lanes that are active.
template <bool Whole, int Word = 0, class T> __device__ inline T value_of_lane(T value, unsigned lane) {
    constexpr int size = sizeof(T) < 4 ? sizeof(T) : 4;
    unsigned word = 0;
    memcpy(&word, (char*)&value + 4 * Word, size);
    word = word_of_lane<Whole>(word, lane % warpSize);
    memcpy((char*)&value + 4 * Word, &word, size);
    if constexpr (4 * Word + 4 < sizeof(T)) return value_of_lane<Whole, Word + 1>(value, lane);
    else return value;
}

//: sub_group_all
//+ lanes_with
__device__ inline int sub_group_all(int vote) { return !lanes_with<true>(!vote); }

//: sub_group_any
//+ lanes_with
__device__ inline int sub_group_any(int vote) { return lanes_with<true>(vote) != 0; }

//: sub_group_broadcast
//+ value_of_lane
template <class T> __device__ inline T sub_group_broadcast(T value, unsigned lane) {
    CHECK(lane < get_sub_group_size(), "broadcast");
    return value_of_lane<true>(value, lane);
}

//: sub_group_scan_inclusive
//+ value_of_lane get_sub_group_local_id
template <class By, class T> __device__ inline T sub_group_scan_inclusive(T value) {
    unsigned lane = get_sub_group_local_id();
#pragma unroll
    for (unsigned step = 1; step < warpSize; step *= 2) {
        T before = value_of_lane<true>(value, lane < step ? lane : lane - step);
        value = lane < step ? value : By::join(before, value);
    }
    return value;
}

//: shifted_up
//+ value_of_lane get_sub_group_local_id
template <class By, class T> __device__ inline T shifted_up(T value) {
    unsigned lane = get_sub_group_local_id();
    T before = value_of_lane<true>(value, lane ? lane - 1 : 0);
    return lane ? before : By::template start<T>();
}

//: sub_group_scan_exclusive
//+ sub_group_scan_inclusive shifted_up
template <class By, class T> __device__ inline T sub_group_scan_exclusive(T value) {
    return shifted_up<By>(sub_group_scan_inclusive<By>(value));
}

//: sub_group_reduce
//+ sub_group_scan_inclusive get_sub_group_size
template <class By, class T> __device__ inline T sub_group_reduce(T value) {
    return value_of_lane<true>(sub_group_scan_inclusive<By>(value), get_sub_group_size() - 1);
}

//: work_group_all
__device__ inline int work_group_all(int vote) { return __syncthreads_and(vote); }

//: work_group_any
__device__ inline int work_group_any(int vote) { return __syncthreads_or(vote); }

//: work_group_broadcast
//+ is_item
template <class T> __device__ inline T work_group_broadcast(T value, size_t x, size_t y = 0, size_t z = 0) {
    __shared__ T group_slots[1];
    CHECK(x < local_size(0) && y < local_size(1) && z < local_size(2), "broadcast");
    if (is_item(x, y, z)) group_slots[0] = value;
    __syncthreads();
    value = group_slots[0];
    __syncthreads();
    return value;
}

//: joined_sub_groups
//+ get_sub_group_size get_sub_group_local_id
// Joins the totals of the first `count` sub-groups. `scanned` is each one's inclusive scan.
template <class By, class T> __device__ inline T joined_sub_groups(T scanned, unsigned count) {
    __shared__ T group_slots[32];
    if (get_sub_group_local_id() + 1 == get_sub_group_size()) group_slots[get_sub_group_id()] = scanned;
    __syncthreads();
    T result = By::template start<T>();
    for (unsigned i = 0; i < count; ++i) result = By::join(result, T(group_slots[i]));
    __syncthreads();
    return result;
}

//: work_group_reduce
//+ sub_group_scan_inclusive joined_sub_groups get_num_sub_groups
template <class By, class T> __device__ inline T work_group_reduce(T value) {
    return joined_sub_groups<By>(sub_group_scan_inclusive<By>(value), get_num_sub_groups());
}

//: work_group_scan_inclusive
//+ sub_group_scan_inclusive joined_sub_groups
template <class By, class T> __device__ inline T work_group_scan_inclusive(T value) {
    value = sub_group_scan_inclusive<By>(value);
    return By::join(joined_sub_groups<By>(value, get_sub_group_id()), value);
}

//: work_group_scan_exclusive
//+ sub_group_scan_inclusive joined_sub_groups shifted_up
template <class By, class T> __device__ inline T work_group_scan_exclusive(T value) {
    value = sub_group_scan_inclusive<By>(value);
    T before = shifted_up<By>(value);
    return By::join(joined_sub_groups<By>(value, get_sub_group_id()), before);
}

//: sub_group_shuffle
//+ value_of_lane
template <class T> __device__ inline T sub_group_shuffle(T value, unsigned lane) { return value_of_lane<false>(value, lane); }

//: sub_group_shuffle_xor
//+ value_of_lane get_sub_group_local_id
template <class T> __device__ inline T sub_group_shuffle_xor(T value, unsigned bits) {
    return value_of_lane<false>(value, get_sub_group_local_id() ^ bits);
}

//: sub_group_shuffle_up
//+ value_of_lane get_sub_group_local_id
template <class T> __device__ inline T sub_group_shuffle_up(T value, unsigned step) {
    unsigned lane = get_sub_group_local_id();
    return value_of_lane<false>(value, step <= lane ? lane - step : lane);
}

//: sub_group_shuffle_down
//+ value_of_lane get_sub_group_local_id
template <class T> __device__ inline T sub_group_shuffle_down(T value, unsigned step) {
    unsigned lane = get_sub_group_local_id();
    return value_of_lane<false>(value, step < warpSize - lane ? lane + step : lane);
}

//: sub_group_non_uniform_broadcast
//+ value_of_lane
template <class T> __device__ inline T sub_group_non_uniform_broadcast(T value, unsigned lane) {
    return value_of_lane<false>(value, lane);
}

//: first_active_lane
//+ lanes_with
__device__ inline unsigned first_active_lane() { return __ffsll(lanes_with<false>(1)) - 1; }

//: sub_group_broadcast_first
//+ value_of_lane first_active_lane
template <class T> __device__ inline T sub_group_broadcast_first(T value) { return value_of_lane<false>(value, first_active_lane()); }

//: sub_group_elect
//+ first_active_lane get_sub_group_local_id
__device__ inline int sub_group_elect() { return first_active_lane() == get_sub_group_local_id(); }

//: sub_group_non_uniform_all
//+ lanes_with
__device__ inline int sub_group_non_uniform_all(int vote) { return !lanes_with<false>(!vote); }

//: sub_group_non_uniform_any
//+ lanes_with
__device__ inline int sub_group_non_uniform_any(int vote) { return lanes_with<false>(vote) != 0; }

//: sub_group_non_uniform_all_equal
//+ sub_group_non_uniform_all sub_group_broadcast_first
template <class T> __device__ inline int sub_group_non_uniform_all_equal(T value) {
    return sub_group_non_uniform_all(value == sub_group_broadcast_first(value));
}

//: lanes_below
__device__ inline unsigned long long lanes_below(unsigned lane) { return lane < 64 ? (1ull << lane) - 1 : ~0ull; }

//: as_ballot
//+ lanes_below get_max_sub_group_size
__device__ inline uint4 as_ballot(unsigned long long lanes) {
    lanes &= lanes_below(get_max_sub_group_size());
    return make_uint4(unsigned(lanes), unsigned(lanes >> 32), 0, 0);
}

//: lanes_in
//+ lanes_below get_max_sub_group_size
__device__ inline unsigned long long lanes_in(uint4 ballot) {
    return ((unsigned long long)ballot.y << 32 | ballot.x) & lanes_below(get_max_sub_group_size());
}

//: sub_group_ballot
//+ as_ballot lanes_with
__device__ inline uint4 sub_group_ballot(int vote) { return as_ballot(lanes_with<false>(vote)); }

//: sub_group_ballot_bit_extract
//+ lanes_in
__device__ inline int sub_group_ballot_bit_extract(uint4 ballot, unsigned lane) { return lanes_in(ballot) >> lane % 64 & 1; }

//: sub_group_inverse_ballot
//+ lanes_in get_sub_group_local_id
__device__ inline int sub_group_inverse_ballot(uint4 ballot) { return lanes_in(ballot) >> get_sub_group_local_id() & 1; }

//: sub_group_ballot_bit_count
//+ lanes_in
__device__ inline unsigned sub_group_ballot_bit_count(uint4 ballot) { return __popcll(lanes_in(ballot)); }

//: sub_group_ballot_inclusive_scan
//+ lanes_in get_sub_group_local_id
__device__ inline unsigned sub_group_ballot_inclusive_scan(uint4 ballot) {
    return __popcll(lanes_in(ballot) & lanes_below(get_sub_group_local_id() + 1));
}

//: sub_group_ballot_exclusive_scan
//+ lanes_in get_sub_group_local_id
__device__ inline unsigned sub_group_ballot_exclusive_scan(uint4 ballot) {
    return __popcll(lanes_in(ballot) & lanes_below(get_sub_group_local_id()));
}

//: sub_group_ballot_find_lsb
//+ lanes_in
__device__ inline unsigned sub_group_ballot_find_lsb(uint4 ballot) { return __ffsll(lanes_in(ballot)) - 1; }

//: sub_group_ballot_find_msb
//+ lanes_in
__device__ inline unsigned sub_group_ballot_find_msb(uint4 ballot) { return 63 - __clzll(lanes_in(ballot)); }

//: get_sub_group_.._mask
//+ as_ballot get_sub_group_local_id
__device__ inline uint4 get_sub_group_eq_mask() { return as_ballot(1ull << get_sub_group_local_id()); }
__device__ inline uint4 get_sub_group_lt_mask() { return as_ballot(lanes_below(get_sub_group_local_id())); }
__device__ inline uint4 get_sub_group_le_mask() { return as_ballot(lanes_below(get_sub_group_local_id() + 1)); }
__device__ inline uint4 get_sub_group_ge_mask() { return as_ballot(~lanes_below(get_sub_group_local_id())); }
__device__ inline uint4 get_sub_group_gt_mask() { return as_ballot(~lanes_below(get_sub_group_local_id() + 1)); }

//: joined_lanes
//+ value_of_lane lanes_with lanes_below get_sub_group_local_id
// Joins the values of the active lanes that are among `wanted`.
template <class By, class T> __device__ inline T joined_lanes(T value, unsigned long long wanted) {
    T result = By::template start<T>();
    for (unsigned long long rest = lanes_with<false>(1); rest; rest &= rest - 1) {
        unsigned lane = __ffsll(rest) - 1;
        T other = value_of_lane<false>(value, lane);
        result = wanted >> lane & 1 ? By::join(result, other) : result;
    }
    return result;
}

//: sub_group_non_uniform_reduce
//+ joined_lanes
template <class By, class T> __device__ inline T sub_group_non_uniform_reduce(T value) { return joined_lanes<By>(value, ~0ull); }

//: sub_group_non_uniform_scan_inclusive
//+ joined_lanes
template <class By, class T> __device__ inline T sub_group_non_uniform_scan_inclusive(T value) {
    return joined_lanes<By>(value, lanes_below(get_sub_group_local_id() + 1));
}

//: sub_group_non_uniform_scan_exclusive
//+ joined_lanes
template <class By, class T> __device__ inline T sub_group_non_uniform_scan_exclusive(T value) {
    return joined_lanes<By>(value, lanes_below(get_sub_group_local_id()));
}

//: sub_group_clustered_reduce
//+ joined_lanes
template <class By, class T> __device__ inline T sub_group_clustered_reduce(T value, unsigned size) {
    return joined_lanes<By>(value, lanes_below(size) << (get_sub_group_local_id() & ~(size - 1)));
}
