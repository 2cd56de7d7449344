/* Under the checker, host code is compiled with ThreadSanitizer's calls before each load and store, and they come
 * here. cuda_api/host_accesses.py is the other end: it looks for work that the host should have waited for, and answers
 * with a window of addresses in which there is none. A thread keeps its windows until they are all withdrawn. */

enum { WRITES = 1, POLLS = 2, FREES = 4, WINDOWS = 64, MOST_TRACES = 1024 };
typedef struct { size_t start, size, is_writable; } Window;

/* What a stream's callback does. It runs inside a call, and so cannot ask. */
typedef struct { size_t start, end, how, place; } Trace;
static struct { long count, has_signalled; Trace traces[MOST_TRACES]; } callback_log;
static _Thread_local size_t callback_stack; /* Its top, while one runs. */

static long withdrawals; /* Until the first, no work is pending. */
static _Thread_local struct { long withdrawals, count, latest; Window all[WINDOWS]; } windows;

static long call(const char *name, const long *arguments, long count);

static void trace(size_t start, size_t end, long how, size_t place) {
    if (start >= (size_t)__builtin_frame_address(0) && start < callback_stack) return;
    if (how & POLLS) return (void)(callback_log.has_signalled |= how & WRITES);
    place -= (size_t)__ehdr_start + 1;
    for (Trace *known = callback_log.traces + callback_log.count; known-- > callback_log.traces;)
        if (known->place == place && known->how == how && start <= known->end && known->start <= end) {
            known->start = start < known->start ? start : known->start, known->end = end > known->end ? end : known->end;
            return;
        }
    callback_log.traces[callback_log.count++] = (Trace){start, end, how, place};
}

static void run_callback(const Order *order) {
    callback_log.count = callback_log.has_signalled = 0, callback_stack = (size_t)__builtin_frame_address(0);
    ((void (*)(long, long, long))order->a)(order->b, order->c, order->d);
    callback_stack = 0;
}

static inline int is_inside(const Window *window, size_t start, size_t size, long how) {
    return start - window->start < window->size && size <= window->start + window->size - start &&
           window->is_writable >= (how & WRITES);
}

static __attribute__((noinline)) void look_closer(size_t start, size_t size, long how, size_t place) {
    if (callback_stack && callback_log.count < MOST_TRACES) trace(start, start + size, how, place);
    if (in_call || channel < 0 || !size) return;
    long now = __atomic_load_n(&withdrawals, __ATOMIC_RELAXED);
    if (windows.withdrawals != now) windows.withdrawals = now, windows.count = 0;
    for (long i = 0; i < windows.count && i < WINDOWS; ++i)
        if (is_inside(windows.all + i, start, size, how)) return (void)(windows.latest = i);
    Window given = {0};
    call("HostAccess", (long[]){start, size, how, (long)&given}, 4);
    windows.all[windows.latest = windows.count++ % WINDOWS] = given;
}

static inline void touch(const volatile void *start, size_t size, long how, void *place) {
    long now = __atomic_load_n(&withdrawals, __ATOMIC_RELAXED);
    int is_known = windows.withdrawals == now && is_inside(windows.all + windows.latest, (size_t)start, size, how);
    if (callback_stack || (now && !is_known)) look_closer((size_t)start, size, how, (size_t)place);
}

#define TOUCH(start, size, how) touch(start, size, how, __builtin_return_address(0))
#define HOOK(name, size, how) void __tsan_##name##size(void *start) { TOUCH(start, size, how); }
#define HOOKS(size) \
    HOOK(read, size, 0) HOOK(unaligned_read, size, 0) HOOK(write, size, WRITES) HOOK(unaligned_write, size, WRITES) \
    HOOK(volatile_read, size, POLLS) HOOK(unaligned_volatile_read, size, POLLS) \
    HOOK(volatile_write, size, POLLS | WRITES) HOOK(unaligned_volatile_write, size, POLLS | WRITES)
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)

void __tsan_init(void) {}
void __tsan_vptr_read(void *table) {}
void __tsan_vptr_update(void *table, void *value) {}
void *__tsan_memset(void *to, int value, size_t size) { return TOUCH(to, size, WRITES), memset(to, value, size); }
void *__tsan_memmove(void *to, const void *from, size_t size) {
    return TOUCH(from, size, 0), TOUCH(to, size, WRITES), memmove(to, from, size);
}
void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__tsan_memmove")));

/* An atomic is a way to signal, as a volatile is. */
#define UPDATE(bits, type, name, builtin) \
    type __tsan_atomic##bits##_##name(type *at, type value, int order) { \
        return TOUCH(at, sizeof value, POLLS | WRITES), builtin(at, value, __ATOMIC_SEQ_CST); \
    }
#define FETCH(bits, type, name) UPDATE(bits, type, fetch_##name, __atomic_fetch_##name)
#define ATOMICS(bits, type) \
    FETCH(bits, type, add) FETCH(bits, type, sub) FETCH(bits, type, and) FETCH(bits, type, or) FETCH(bits, type, xor) \
    FETCH(bits, type, nand) UPDATE(bits, type, exchange, __atomic_exchange_n) UPDATE(bits, type, store, __atomic_exchange_n) \
    type __tsan_atomic##bits##_load(type *at, int order) { \
        return TOUCH(at, sizeof *at, POLLS), __atomic_load_n(at, __ATOMIC_SEQ_CST); \
    } \
    type __tsan_atomic##bits##_compare_exchange_val(type *at, type expected, type value, int order, int otherwise) { \
        return TOUCH(at, sizeof value, POLLS | WRITES), __sync_val_compare_and_swap(at, expected, value); \
    }
ATOMICS(8, char) ATOMICS(16, short) ATOMICS(32, int) ATOMICS(64, long)
void __tsan_atomic_thread_fence(int order) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
void __tsan_atomic_signal_fence(int order) {}

/* What the C library does is not seen. So a checked program is linked with --wrap for these, as linking.py lists.
 * None has more than four parameters, and all of those are integers or pointers. */

#define WRAP(name, ...) \
    extern long __real_##name(size_t, size_t, size_t, size_t); \
    long __wrap_##name(size_t a, size_t b, size_t c, size_t d) { return (void)(__VA_ARGS__), __real_##name(a, b, c, d); }
#define SIGNAL(name) WRAP(name, callback_stack && (callback_log.has_signalled = 1))
#define COMPARE(name) WRAP(name, TOUCH((void *)a, c, 0), TOUCH((void *)b, c, 0))
SIGNAL(pthread_mutex_unlock) SIGNAL(pthread_cond_signal) SIGNAL(pthread_cond_broadcast) SIGNAL(sem_post)
SIGNAL(pthread_barrier_wait) SIGNAL(pthread_spin_unlock) SIGNAL(pthread_rwlock_unlock) SIGNAL(pthread_create)
SIGNAL(write) COMPARE(memcmp) COMPARE(bcmp)
WRAP(fwrite, TOUCH((void *)a, b * c, 0))
WRAP(fread, TOUCH((void *)a, b * c, WRITES))
WRAP(qsort, TOUCH((void *)a, b * c, WRITES))
WRAP(free, TOUCH((void *)a, a ? block_size((void *)a) : 0, WRITES | FREES))
