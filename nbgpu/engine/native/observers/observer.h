/* What the observers share. Each is a library of its own, which the scheduler and an observed
 * kernel call through an Observer. Only one block runs at a time under them, so nothing here is locked. */
#pragma once

#include "../../../frontends/include/warp_operations.h"
#include "../engine.h"

#include "../regions.h"

/* What an access is. */
enum {
    READ, WRITE, UPDATE, FRESH, KINDS = 3,
    VOLATILE = 1 << 2,
    ATOMIC = 1 << 3,
    COMPOSITE = 1 << 4, /* a struct or a vector, parts of which may be padding */
    EXCHANGE = 1 << 5,
    RELEASE = 1 << 6,
    /* These can also be marks, which hold for all that a call of one of our own functions does. */
    USED = 1 << 7,          /* the thread looks at the result */
    SIGNAL = 1 << 8,        /* the thread waits on the value, or decides by it whether data is ready */
    GUESS = 1 << 9,         /* the value is a compare-and-swap's first try */
    BLOCK_SCOPE = 1 << 10,
    SYNC = 1 << 11,         /* a warp operation that orders memory */
    CONSUMED = 1 << 12,     /* a shuffle whose result is used with no test first; a store of a shuffled value */
    SKIPS_SHARED = 1 << 13, /* an OpenCL barrier without that memory's flag */
    SKIPS_GLOBAL = 1 << 14,
    MUTED = 1 << 15,        /* arithmetic inside a maths function */
    SUMMED = 1 << 16,       /* a shuffle whose result is added to something */
    TESTED = 1 << 17,       /* an atomic whose result is compared with something */
    EXACT_MASK = 1 << 18,   /* a warp operation whose mask may name no lane that is not there */
    GLOBAL_ONLY = 1 << 19,  /* a load that only global memory has, such as __ldg */
    COPYING = 1 << 20,      /* part of an asynchronous copy */
    AHEAD = 1 << 21,        /* CUB reads past the items in its own storage, and discards what it finds */
    REAL = 1 << 22          /* of floating-point numbers */
};
/* Above the first, one more than the place of the kernel's parameter that the pointer comes from, if that is known.
 * Above the last, the logarithm of the alignment that the access's type claims. */
enum { ORIGIN_SHIFT = 24, MOST_ORIGINS = 15, ALIGNMENT_SHIFT = 28 };

enum {
    NOTE_MARK, NOTE_UNMARK, NOTE_ARRIVE, NOTE_RETURN, NOTE_FENCE, NOTE_BRANCH, NOTE_FLOPS,
    NOTE_LEAVES_ROW, /* the index in the upper half of the value, and the row's length in the lower */
    NOTE_OVERFLOW,   /* the result that an `int` cannot hold */
    NOTE_COPY, NOTE_EVENT,       /* an asynchronous copy starts, and then gives its event */
    NOTE_EVENT_COUNT, NOTE_AWAIT, /* a wait has so many events, at this address */
    NOTE_PIECE,                   /* the thread starts a piece of optimised code */
    NOTE_ENTER,                   /* a function, and how many variables it has */
    NOTE_LINE,                    /* a point, and a number for its line */
    NOTE_PASS,                    /* one more than a loop's number or zero, and the range of its own variables */
    NOTE_END,                     /* of the thread */
    NOTE_TOLD                     /* and all after it: what a header gives to __nbgpu_tell */
};

enum { NOTE_FIELD_BITS = 20 }; /* for each of the numbers in one of the tracer's notes, lowest first */

/* What is asked about labels. Most take an address and a length; a copy takes two addresses, and the length as its label. */
enum { LABEL_READ, LABEL_READ_REAL, LABEL_WRITE, LABEL_COPY, LABEL_JOIN, LABEL_BRING, LABEL_TAKE };

/* What the notebook's process knows about an allocation. Launch.traits lists address and traits, to a zero. */
enum { READ_ONLY = 1, CONSTANT = 2, POISONED = 4, ALIASED = 8 };

/* Starts the results, which are shared with the notebook's process. */
typedef struct {
    u64 blocks, exhausted /* the bytes that could not be had */, count, scratch_used;
    u64 most_accesses; /* for each thread, if not zero */
} Header;

#define SITE(where) ((u32)(where) & ((1u << SITE_BITS) - 1))

/* Scratch memory is named in units of this many bytes, so that 32 bits reach all of it. Zero is nothing. */
enum { UNIT = 16 };

static inline void *at(Launch *launch, u32 handle) { return launch->scratch + (u64)handle * UNIT; }

enum { COMMIT_STEP = 16 << 20 };

/* Windows counts memory against its limit once it can be used, touched or not, so it is asked for in steps. */
static __attribute__((noinline)) int commit_up_to(Launch *launch, u64 end) {
    if (end > launch->scratch_size) return 0;
    end = (end + COMMIT_STEP - 1) / COMMIT_STEP * COMMIT_STEP;
    if (end > launch->scratch_size) end = launch->scratch_size;
    char *start = launch->scratch + launch->scratch_committed;
    u64 size = end - launch->scratch_committed;
#ifdef _WIN32
    enum { MEM_COMMIT = 0x1000, PAGE_READWRITE = 4 };
    if (!((void *(*)(void *, u64, u32, u32))launch->commit)(start, size, MEM_COMMIT, PAGE_READWRITE)) return 0;
#else
    enum { READ_AND_WRITE = 3 };
    if (((int (*)(void *, u64, int))launch->commit)(start, size, READ_AND_WRITE)) return 0;
#endif
    launch->scratch_committed = end;
    return 1;
}

/* Zeroed memory, for the length of the launch. When there is none left the launch stops. */
static u32 take(Launch *launch, u64 size) {
    Header *header = launch->results;
    u64 start = header->scratch_used ? header->scratch_used : UNIT, end = start + (size + UNIT - 1) / UNIT * UNIT;
    if (end > launch->scratch_committed && !commit_up_to(launch, end)) {
        header->exhausted = end;
        launch->control->stop = 1;
        return 0;
    }
    header->scratch_used = end;
    return start / UNIT;
}

static void *take_memory(Launch *launch, u64 size) {
    u32 handle = take(launch, size);
    return handle ? at(launch, handle) : 0;
}

static u64 traits_of(Launch *launch, u64 base) {
    for (u64 *pair = launch->traits; *pair; pair += 2)
        if (*pair == base) return pair[1];
    return 0;
}

static inline int is_own_stack(Block *block, u64 address) { return address - (u64)block->stacks < block->stacks_size; }

static inline int is_shared(Block *block, u64 address) {
    return address - (u64)block->shared < block->launch->slot_count * block->launch->slot_stride;
}

/* The device allocation, or the whole heap, that holds an address. Its size is zero if there is none. */
static Region global_region(Launch *launch, u64 address) {
    u64 distance;
    Region *allocation = nearest_allocation(launch, address, &distance);
    if (distance == 0) return *allocation;
    if (launch->heap && address - (u64)launch->heap < launch->heap_size)
        return (Region){(u64)launch->heap, launch->heap_size, REGION_HEAP};
    return (Region){0};
}
