/* The checker's state.
 *
 * Time is the number of the scheduler's round in a block. Every barrier, warp operation and fence ends a thread's
 * turn, so an access and the synchronisation after it never share a round. A "time" below is the first round
 * that it does not cover. */
#pragma once

#include "observer.h"

enum { LAST_ROUND = (1 << 26) - 1, MOST_FINDINGS = 256, STORES_REMEMBERED = 8, MOST_COPIES = 32 };
enum { CACHED_SHADOWS = 64, CACHED_TIMES = 1 << 16, CACHED_MARKS = 1024 };
enum { PAGE_SHIFT = 10, PAGE_BYTES = 1 << PAGE_SHIFT };
enum { SHARED, GLOBAL, SPACES };
enum { DEVICE, BLOCK, SCOPES, UNFENCED = SCOPES }; /* the last: a fence that should have been there */

typedef struct {
    u32 block; /* counted from one, so that zero is no access */
    u32 round : 26;
    u32 is_volatile : 1, block_scope : 1;
    u32 silent : 1;    /* a store of what another thread had just stored; a read that such a store cannot change */
    u32 contested : 1; /* a store that raced with a read */
    u32 is_atomic : 1, is_copy : 1;
    u32 site : SITE_BITS, thread : 10, kind : 2;
} Access;

/* The part of a cell that only atomics and signals need. */
typedef struct {
    Access updates[2], polls[2];
    u32 released;  /* what a thread learns by reading here */
    Access locker; /* the test of a thread that used this as a lock, with no atomic */
} Traffic;

/* What is remembered of up to four bytes. */
typedef struct {
    Access write, reads[2];
    u32 traffic : 30, unwritten : 1, is_signal : 1;
} Cell;

typedef struct { u32 cells, block, shift, marks; } Page;

/* A bit for each byte of one page that one place in the source uses in one way. `key` is that site, and in its two
 * lowest bits READ, WRITE or UPDATE. Marks count from one, and `next` is the same page's. */
typedef struct { u64 base, address; u32 key, next; u64 bits[PAGE_BYTES / 64]; } Mark;
typedef struct { u64 count, capacity; Mark marks[]; } Marks;

typedef struct {
    Region region;
    Page *pages;
    u8 *origins; /* if it is passed twice: for each byte, the parameters that last wrote it and read it */
    u32 space, poisoned, is_constant;
    u32 dormant; /* passed as `const`, so not watched unless it is written after all */
} Shadow;

/* What a fence lets a later atomic or signal hand on. */
typedef struct { u32 time, barrier_time, warp_time, known, facts; } Fence;

/* An asynchronous copy, with the stretches that it has read and written. */
typedef struct { u64 number, where, event, low[2], high[2]; } Copy;

/* What one thread's asynchronous copy writes. `round` is when it was tied to a barrier. */
typedef struct { u64 address, barrier; u32 length, group, round, next; } Flight;

/* A flag that a thread has waited on, and may then have set, with no atomic. */
typedef struct { u64 address, set_where; Access test; u32 seen; } Lock;

typedef struct {
    u32 marks;
    u32 known;     /* accesses that atomics and signals have ordered before this thread's next */
    u32 inherited; /* what its warp's fences let it release */
    u32 warp_time, written_time;
    u32 met_time; /* of its last warp operation, which lines lanes up and promises nothing about memory */
    u32 has_read_atomic, has_volatile_data;
    Fence fences[SCOPES + 1];
    u64 met, where, order; /* the place at which it waits */
    u64 access_order;      /* of its last access since the last barrier, unless it then returned */
    u64 stray_where;       /* a shuffle that gave it, directly or not, the value of an absent lane */
    u64 stray_mask, stray_lanes, stray_problem;
    u32 stores[STORES_REMEMBERED];
    u32 copies_started, pending_copies, event_count;
    u32 flights, groups, is_copying, is_in_own_state;
    u64 accesses;
    Lock lock;
} Watched;

/* One runner's block. */
typedef struct {
    Shadow *slots;
    u8 *unwritten; /* of the stacks */
    u32 spare_flights;
    struct {
        u32 id, barrier_times[SPACES], last_barrier_time, known, inherited[SCOPES], has_fenced, has_read_atomic;
        u32 warp_times[MOST_THREADS / 32];
        Copy copies[MOST_COPIES];
        u32 has_tied_flights, has_tiles;
        u8 split[MOST_THREADS / 32]; /* part of the warp has synchronised, so its rows of `lane_times` count */
    } now;
    Watched threads[MOST_THREADS];
    u32 lane_times[MOST_THREADS][64];
    u32 tile_times[MOST_THREADS / 32][MOST_THREADS / 32]; /* what each warp knows of each other one */
} Watch;

/* At the start of the scratch memory. */
typedef struct {
    Shadow *cached[CACHED_SHADOWS], *allocations, heap;
    Mark *marks[CACHED_MARKS];
    u64 key_bits;
    Watch *first_watch; /* a kernel may launch thousands of others, which all use this one again */
    u32 before_phase[2]; /* all that the blocks did before an even or an odd phase of a synced grid */
    /* Of whole blocks, which a last block asks for again and again. */
    struct { u32 facts, block, time; } times[CACHED_TIMES];
    u64 counted_block[MOST_FINDINGS], counted[MOST_FINDINGS][MOST_THREADS / 64];
} Checker;

enum {
    RACE, RACE_SAME_VALUE, RACE_LOCKSTEP, RACE_WARP_OPERATION, RACE_UNFENCED, RACE_LOCK, UNWRITTEN, MISALIGNED,
    BARRIER_SKIPPED, BARRIER_RETURNED, BARRIER_CALLERS,
    MASK_OMITS_CALLER, MASK_ABSENT, MASK_RETURNED, MASK_INEXACT, MASK_STRAY_VALUE, MASK_STRAY_ZERO,
    LEFT_ROW, OVERFLOWED, WRONG_SPACE, ALIAS_AFTER_WRITE, ALIAS_AFTER_READ, COPY_EARLY, COPY_NOT_AWAITED,
    COPY_IN_FLIGHT, TILE_START, TILE_STRIDE
};
enum { HINT_BARRIER_FLAG = 1, HINT_ATOMICS = 2, HINT_BLOCK_SCOPE = 4 };

typedef struct {
    u64 problem, where, other_where, id, block, thread, other_block, other_thread, count;
    u64 offset, length, kind, other_kind, hints, mask, lanes;
} Finding;

typedef struct { Header header; Finding findings[MOST_FINDINGS]; } Results;

static inline Checker *checker_of(Launch *launch) { return at(launch, 1); }
static inline Watch *watch_of(Block *block) { return block->observed; }
static inline u64 number_of(Block *block) { return block->launch->block_base + block->number; }
static inline u32 round_of(Block *block) { return block->rounds < LAST_ROUND ? block->rounds : LAST_ROUND; }
static inline u32 warp_of(Block *block, u32 thread) { return thread >> __builtin_ctzll(block->launch->warp_size); }

/* Keeps the first of each problem at each pair of places, and counts the threads that repeat it. */
static __attribute__((noinline)) void report(Block *block, u32 thread, Finding finding) {
    Results *results = block->launch->results;
    if (results->header.exhausted) return;
    u64 number = 0, count = results->header.count;
    Finding *known = results->findings;
    for (; number < count; ++number, ++known)
        if (SITE(known->where) == SITE(finding.where) && SITE(known->other_where) == SITE(finding.other_where) &&
            known->problem == finding.problem && known->id == finding.id)
            break;
    if (number == MOST_FINDINGS) return;
    /* A race between blocks is the better example, since a barrier would not mend it. */
    int wider = finding.problem == RACE && finding.other_block != number_of(block) && known->other_block == known->block;
    if (number == count || wider) {
        finding.count = number == count ? 0 : known->count;
        finding.block = number_of(block);
        finding.thread = thread;
        *known = finding;
    }
    if (number == count) __atomic_store_n(&results->header.count, count + 1, __ATOMIC_RELEASE);

    Checker *checker = checker_of(block->launch);
    u64 *counted = checker->counted[number], bit = 1ull << thread % 64;
    if (checker->counted_block[number] != number_of(block)) __builtin_memset(counted, 0, sizeof checker->counted[0]);
    checker->counted_block[number] = number_of(block);
    known->count += !(counted[thread / 64] & bit);
    counted[thread / 64] |= bit;
}
