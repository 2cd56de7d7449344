// C11's atomics. Every order and scope is served by the strongest; the checker reads them from the call.

#define FETCH(name) \
    template <class T, class V, class... Order> T atomic_fetch_##name(T *p, V value, Order...) { \
        return __atomic_fetch_##name(p, T(value), __ATOMIC_SEQ_CST); \
    }
FETCH(add) FETCH(sub) FETCH(min) FETCH(max) FETCH(and) FETCH(or) FETCH(xor)

template <class T> void atomic_init(T *p, T value) { *p = value; }
template <class T, class... Order> T atomic_exchange(T *p, T value, Order...) { return atomic_xchg(p, value); }
template <class T, class... Order> T atomic_load(T *p, Order...) {
    return __builtin_bit_cast(T, __atomic_load_n((unsigned_like<T> *)p, __ATOMIC_SEQ_CST));
}
template <class T, class... Order> void atomic_store(T *p, T value, Order...) { atomic_xchg(p, value); }

template <class T, class... Order> bool atomic_compare_exchange_strong(T *p, T *expected, T value, Order...) {
    auto wanted = pattern(*expected), found = atomic_cmpxchg((unsigned_like<T> *)p, wanted, pattern(value));
    if (found != wanted) *expected = __builtin_bit_cast(T, found);
    return found == wanted;
}
template <class... A> bool atomic_compare_exchange_weak(A... a) { return atomic_compare_exchange_strong(a...); }

template <class... Order> bool atomic_flag_test_and_set(int *p, Order...) { return atomic_xchg(p, 1); }
template <class... Order> void atomic_flag_clear(int *p, Order...) { atomic_xchg(p, 0); }
