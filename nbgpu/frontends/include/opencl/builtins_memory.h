// Vector loads and stores, atomics, generic pointers and group copies.

template <int N, int Stride, int, class T> auto vload(ulong offset, const T *p) {
    vector<T, N> result = {};
    __builtin_memcpy(&result, p + offset * Stride, N * sizeof(T));
    return result;
}
template <int N, int Stride, int, class V, class T> void vstore(V value, ulong offset, T *p) {
    __builtin_memcpy(p + offset * Stride, &value, N * sizeof(T));
}
template <int N, int Stride, int Mode> auto vload_half(ulong offset, const half *p) {
    return each([](half x) -> float { return x; }, vload<N, Stride, Mode>(offset, p));
}
template <int N, int Stride, int Mode, class V> void vstore_half(V value, ulong offset, half *p) {
    vstore<N, Stride, Mode>(each([](auto x) { return to_half(x, Mode); }, value), offset, p);
}

#define ATOMIC(name) \
    template <class T> T atomic_##name(T *p, T value) { return __atomic_fetch_##name(p, value, __ATOMIC_SEQ_CST); }
ATOMIC(add) ATOMIC(sub) ATOMIC(min) ATOMIC(max) ATOMIC(and) ATOMIC(or) ATOMIC(xor)
template <class T> T atomic_inc(T *p) { return atomic_add(p, T(1)); }
template <class T> T atomic_dec(T *p) { return atomic_sub(p, T(1)); }
template <class T> T atomic_xchg(T *p, T value) {
    return __builtin_bit_cast(T, __atomic_exchange_n((unsigned_like<T> *)p, pattern(value), __ATOMIC_SEQ_CST));
}
template <class T> T atomic_cmpxchg(T *p, T expected, T value) {
    __atomic_compare_exchange_n(p, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return expected;
}

#ifdef __NBGPU_HARDWARE
#define __nbgpu_space(address) memory_of(address)
extern "C" int memory_of(ulong address);
#endif
inline void *in_space(void *p, int space) { return __nbgpu_space((ulong)p) == space ? p : nullptr; }
inline uint get_fence(const void *p) { return __nbgpu_space((ulong)p) == 1 ? 1 : 2; }

inline uint local_size(int axis) {
    bool is_last = __nbgpu_block_index[axis] + 1 == __nbgpu_grid_size[axis];
    return __nbgpu_block_size[axis] - is_last * __nbgpu_missing_threads[axis];
}
inline uint group_items() { return local_size(0) * local_size(1) * local_size(2); }
inline uint place_in_group() {
    return (__nbgpu_thread_index[2] * local_size(1) + __nbgpu_thread_index[1]) * local_size(0) + __nbgpu_thread_index[0];
}

// Each work-item copies its share at once, and wait_group_events is a barrier.
template <class T>
void *group_copy(T *to, const T *from, ulong count, ulong to_stride, ulong from_stride, void *event) {
    for (ulong i = place_in_group(); i < count; i += group_items()) to[i * to_stride] = from[i * from_stride];
    return event ? event : (void *)to;  // The checker tells copies apart by their events.
}
template <class T> void *async_work_group_copy(T *to, const T *from, ulong count, void *event) {
    return group_copy(to, from, count, 1, 1, event);
}
// The stride applies to whichever side is in global memory.
template <bool Gather, class T>
void *async_work_group_strided_copy(T *to, const T *from, ulong count, ulong stride, void *event) {
    return group_copy(to, from, count, Gather ? 1 : stride, Gather ? stride : 1, event);
}
template <class T> void prefetch(const T *, ulong) {}
