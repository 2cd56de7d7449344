// One thread's asynchronous copies, and barriers in shared memory. A copy is made at once, which a GPU may do too;
// the checker holds it to be under way until its wait.
#pragma once
#pragma clang system_header

namespace __nbgpu {

// What `given` falls short of `Size` is filled with zeros.
template <int Size> __NBGPU_DEVICE_FN void copy_async(void *to, const void *from, unsigned given) {
    static_assert(Size == 4 || Size == 8 || Size == 16, "an asynchronous copy moves 4, 8 or 16 bytes");
    struct alignas(Size) piece { unsigned words[Size / 4]; };
    __nbgpu_tell(__NBGPU_COPYING, true);
    if (given >= Size) {
        *(piece *)to = *(const piece *)from;
    } else if (!given) {
        *(piece *)to = {};
    } else {
        __builtin_memcpy(to, from, given);
        __builtin_memset((char *)to + given, 0, Size - given);
    }
    __nbgpu_tell(__NBGPU_COPYING, false);
}
__NBGPU_DEVICE_FN void commit_copies() { __nbgpu_tell(__NBGPU_COPIES_COMMIT, 0); }
__NBGPU_DEVICE_FN void await_copies(long but_groups) { __nbgpu_tell(__NBGPU_COPIES_WAIT, but_groups); }

// The state has the arrivals that are pending, above 32 bits those that a phase expects, and on top the phase's parity.
namespace mbarrier {
using state = unsigned long long;

__NBGPU_DEVICE_FN void start(state *barrier, unsigned count) { *barrier = (state)count << 32 | count; }
__NBGPU_DEVICE_FN unsigned pending(state token) { return token; }

// Gives the state before.
__NBGPU_DEVICE_FN state arrive(state *barrier, unsigned count, unsigned dropped) {
    __threadfence_block();
    return update(barrier, [=](state old) {
        state next = old - ((state)dropped << 32) - count;
        return pending(next) ? next : (next ^ 1ull << 63) | next << 1 >> 33;
    });
}
__NBGPU_DEVICE_FN void tie_copies(state *barrier, unsigned arrivals) {
    __nbgpu_tell(__NBGPU_COPIES_ARRIVE, (unsigned long)barrier);
    arrive(barrier, arrivals, 0);
}
__NBGPU_DEVICE_FN bool has_ended(state *barrier, unsigned parity) {
    bool ended = __atomic_load_n(barrier, __ATOMIC_ACQUIRE) >> 63 != (parity & 1);
    if (ended) __nbgpu_tell(__NBGPU_BARRIER_PASSED, (unsigned long)barrier);
    else __nbgpu_pause();
    return ended;
}
}  // namespace mbarrier

}  // namespace __nbgpu
