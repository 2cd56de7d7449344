// What the C++ language itself calls. A program that needs no more than this does not wait for the C++ library.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define REPLACEABLE __attribute__((weak))

namespace std {
enum class align_val_t : size_t {};
}

[[noreturn]] static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    abort();
}

static void *obtained(void *memory) {
    if (!memory) fail("`new` is out of memory (std::bad_alloc)");
    return memory;
}

REPLACEABLE void *operator new(size_t size) { return obtained(malloc(size ? size : 1)); }
REPLACEABLE void *operator new[](size_t size) { return operator new(size); }
REPLACEABLE void *operator new(size_t size, std::align_val_t step) {
    return obtained(aligned_alloc(size_t(step), size));
}
REPLACEABLE void *operator new[](size_t size, std::align_val_t step) { return operator new(size, step); }
REPLACEABLE void operator delete(void *memory) noexcept { free(memory); }
REPLACEABLE void operator delete[](void *memory) noexcept { operator delete(memory); }
REPLACEABLE void operator delete(void *memory, size_t) noexcept { operator delete(memory); }
REPLACEABLE void operator delete[](void *memory, size_t) noexcept { operator delete[](memory); }
REPLACEABLE void operator delete(void *memory, std::align_val_t) noexcept { free(memory); }
REPLACEABLE void operator delete[](void *memory, std::align_val_t) noexcept { free(memory); }
REPLACEABLE void operator delete(void *memory, size_t, std::align_val_t) noexcept { free(memory); }
REPLACEABLE void operator delete[](void *memory, size_t, std::align_val_t) noexcept { free(memory); }

// One lock serves the initialisation of every function's `static` variables.
static pthread_mutex_t statics = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

extern "C" int __cxa_guard_acquire(char *guard) {
    pthread_mutex_lock(&statics);
    if (!*guard) return 1;
    pthread_mutex_unlock(&statics);
    return 0;
}
extern "C" void __cxa_guard_abort(char *) { pthread_mutex_unlock(&statics); }
extern "C" void __cxa_guard_release(char *guard) {
    __atomic_store_n(guard, 1, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&statics);
}

// Throwing and catching need the library, so no exception can come to these. `pthread_exit` passes through the first.
extern "C" int __gxx_personality_v0() { return 8; }  // _URC_CONTINUE_UNWIND
extern "C" void __cxa_begin_catch() { abort(); }
namespace std {
void terminate() noexcept { fail("terminate was called"); }
}
