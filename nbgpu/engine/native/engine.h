/* What the runtime's files share. The runtime calls nothing in the operating system: the worker gives it
 * memory and threads, so the same source serves every platform.
 *
 * Python and the .ll files take their offsets and numbers from engine/abi.py, which `make abi` writes from these. */
#pragma once

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum { MOST_THREADS = 1024, MOST_FAULTS = 8, POLLS_REMEMBERED = 4, SITE_BITS = 20, TALLIES = 4096, WATCHED = 64 };
enum { LABEL_REGISTERS = 256 };

/* Some memory that a pointer may stay within. `id` is one of these, a number that the compiler gave to a
 * variable, or the address of a device allocation. */
typedef struct { u64 base, size, id; } Region;
enum { REGION_NONE, REGION_HEAP, REGION_FREED, REGION_STACK, FIRST_ADDRESS_ID = 1 << 20 };

/* A per-thread variable whose address has been stored in memory. */
typedef struct Local { struct Local *outer; Region region; } Local;

typedef struct { void *resume, *stack, *frame; } Context;

enum { RUNNING, AT_BARRIER, AT_MASKED, AT_CONVERGED, AT_STEP };
enum { FOR_BLOCK, FOR_GRID /* and above it, the size of a tile */ };

typedef struct {
    u32 index[3], carry /* PTX's flag */, lane;
    Context context;
    u32 state, operation; /* a thread that is still RUNNING after its turn has exited */
    u64 value;            /* what it brings to the place where it waits, and then what it takes away */
    u64 key;              /* the mask at a masked operation, and the source position at a barrier */
    u64 order;            /* grows along the program text, calls expanded */
    u32 source_lane;
    u8 repeats, idle_atomics; /* polls with no news: in a row, and all those with atomics */
    u64 repeats_block;
    u64 polls[POLLS_REMEMBERED];
    Local *locals;
} Thread;

enum {
    FAULT_READ, FAULT_WRITE, FAULT_UPDATE, FAULT_ASSERT, FAULT_TRAP, FAULT_UNREACHABLE,
    FAULT_STACK, FAULT_DIVIDE, FAULT_CALL, FAULT_FREE, FAULT_BARRIER, FAULT_MATRIX,
    FAULT_EXIT, /* no fault: the thread only ends */
    FAULT_PLAIN_LAUNCH, FAULT_GRID_SKIPPED, FAULT_LAUNCHES
};

typedef struct {
    u64 kind, where, block, sequence, thread, count;
    i64 offset;
    u64 length, size, id;
    char text[432];
} Fault;

/* What a runner is at: its block's number plus one, or zero; the loop that it last entered, and those around that.
 * Each has a line of the processor's cache to itself. */
typedef struct { u64 block, where, outer, gap[13]; } Progress;

/* Shared with the notebook's process, so that it outlasts a crash. */
typedef struct {
    u64 stop, fault_count, printed_bytes, dropped_prints, has_unsettled;
    Fault faults[MOST_FAULTS];
    Fault unsettled; /* from lanes, in a block that has not ended yet */
    Progress progress[WATCHED];
    char printed[];
} Control;

/* What a kernel asks for with <<<...>>>, as include/cuda/nbgpu_device_runtime.h lays it out. */
typedef struct { u64 grid[3], block[3], shared_bytes, stream; } ChildRequest;
typedef struct { u64 kernel, where, block, thread, words, known; ChildRequest request; } Child;
typedef struct { u64 used, capacity; char records[]; } Children;

typedef struct Block Block;

/* One of those in observers/. An observed kernel calls the first two and the last, and the scheduler the rest. */
typedef struct {
    void (*access)(Thread *, Block *, u64 where, u64 order, u64 address, u64 length, u32 flags, const char *value);
    void (*note)(Thread *, Block *, u64 where, u64 order, u32 what, u64 value);
    u64 (*begin)(Block *, u64 number); /* gives the block to run in that one's place, or NO_BLOCK to stop */
    void (*end)(Block *);
    void (*at_barrier)(Block *);
    void (*at_warp_operation)(Block *, Thread *warp, u64 lanes);
    void (*at_tile)(Block *, Thread *first, Thread *end); /* from here on, they may be null */
    void (*at_grid)(Block *, int is_leaving);
    u32 (*at_launch)(Block *, Thread *); /* gives the child's `known` */
    void (*at_fault)(Thread *, Block *, u64 kind);
    u32 (*label)(Thread *, Block *, u64 where, u32 task, u64 first, u64 second, u32 label);
} Observer;
#define NO_BLOCK (~0ull)

typedef struct {
    u64 grid[3], block[3], dimensions, warp_size;
    u64 missing[3]; /* so many threads fewer has the last block along each axis */
    u64 takes_strips; /* the entry runs all the blocks of a Block's `strip` */
    u64 chunk, stack_size, stack_reserve, slot_count, slot_stride, slot_start;
    u64 print_capacity, heap_size;
    void (*entry)(Block *);
    char *arguments;
    char **symbols;
    Region *slots;     /* shared variables; the bases are left out, as each runner has its own */
    Region *constants; /* ends with a base of zero */
    Region *allocations;
    u64 allocation_count;
    Control *control;
    char *heap;
    void (*stalled)(u64 runner, u64 streak);
    u64 next_block, end_block, lock;
    const Observer *observer;
    void *results, *marks /* null, unless the checker is to say which bytes are used */;
    u64 *traits;
    char *scratch;
    u64 scratch_size;
    u64 is_cooperative, syncs_grid, warps_may_part;
    char *residents; /* if it does both: for each block, a Block, its shared memory and its stacks */
    u64 resident_size, first_block, phase;
    Children *children;
    /* For the checker, which numbers on the blocks of a kernel and of all that it launches. */
    u64 is_family, block_base, parent_base, parent_blocks /* none after a tail launch */, known;
    /* The scratch memory is only reserved, and so much of it can be used yet. `commit` is VirtualAlloc or mprotect. */
    u64 scratch_committed;
    void *commit;
} Launch;

typedef struct { u64 key, sum; } Tally;

/* Starts each record in Control.printed. */
typedef struct { u64 size, block, turn, count; } PrintHeader;

/* The functions that the primitives call, in threads.ll. */
typedef struct {
    void *fail, *barrier, *masked, *converged, *step, *poll, *look_up, *enter_local, *exit_local;
    void *print, *allocate, *release, *clock, *access, *note;
    void *tile_barrier, *grid_barrier, *launch_child, *swap_error, *label;
} Services;

/* One operating-system thread's state, which runs one block at a time. */
struct Block {
    u32 index[3], size[3], grid[3], missing[3], dimensions;
    Thread *unstarted, *end;
    char *shared, *arguments, *stack_limit;
    char **symbols;
    Region *slots;
    Progress *progress;
    Services services;

    Launch *launch;
    u64 runner, number, idle_polls, stalls, faults, warp_waiters, tile_waiters, rounds, is_parked;
    u64 parted; /* how many threads were waiting when whole warps first met from different barriers */
    u64 strip;  /* how many blocks along x are run in one go, this being the first */
    Fault parting;
    void *observed;
    char *stacks;
    u64 stacks_size;
    Thread **cursor, *queue[MOST_THREADS + 1];
    u64 held[MOST_THREADS / 32];
    Thread scheduler, threads[MOST_THREADS];
    u32 errors[MOST_THREADS];
    u64 has_tallies;
    Tally tallies[TALLIES];
    u32 labels[LABEL_REGISTERS]; /* of a call's arguments or its result, in the search for an origin */
};

#define EACH_LANE(lane, lanes) \
    for (u64 rest_ = (lanes), lane; rest_ && (lane = __builtin_ctzll(rest_), 1); rest_ &= rest_ - 1)

static inline void lock(Launch *launch) {
    while (__atomic_exchange_n(&launch->lock, 1, __ATOMIC_ACQUIRE))
        while (__atomic_load_n(&launch->lock, __ATOMIC_RELAXED)) {}
}

static inline void unlock(Launch *launch) { __atomic_store_n(&launch->lock, 0, __ATOMIC_RELEASE); }

__attribute__((noreturn)) static void leave(Block *block);
__attribute__((noreturn)) static void fail(Thread *, Block *, u64 where, u64 kind, i64 offset, u64 length, u64 size,
                                           u64 id);
