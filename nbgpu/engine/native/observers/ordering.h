/* Which earlier accesses are ordered before a thread's next.
 *
 * Barriers and warp synchronisation are times kept for the block. What travels through fences and atomics is a set
 * of facts, each "the accesses of this thread, warp or block before this time". The sets are tries that never
 * change and share their nodes, so a counter that has heard from every block is handed on at no cost. */
#pragma once

#include "checker.h"

/* A key is a block, a scope and one of these. */
enum { FIRST_WARP_KEY = MOST_THREADS, WHOLE_BLOCK_KEY = FIRST_WARP_KEY + MOST_THREADS / 32, SCOPE_SHIFT = 12 };
enum { KEY_SHIFT = SCOPE_SHIFT + 2, DIGIT_BITS = 2, BRANCHES = 1 << DIGIT_BITS };

_Static_assert(KEY_SHIFT % DIGIT_BITS == 0, "a key is a whole number of digits");

/* The lowest nodes hold times, and the others nodes. */
typedef struct { u32 items[BRANCHES]; } Node;

static inline u32 later(u32 a, u32 b) { return a > b ? a : b; }
static inline Node node_at(Launch *launch, u32 handle) { return *(Node *)at(launch, handle); }

static inline u64 key_of(u64 block, u32 scope, u32 who) { return block << KEY_SHIFT | scope << SCOPE_SHIFT | who; }

static u32 keep_node(Launch *launch, Node node) {
    u32 handle = take(launch, sizeof node);
    if (handle) *(Node *)at(launch, handle) = node;
    return handle;
}

static u32 time_of(Launch *launch, u32 facts, u64 key) {
    for (u64 bits = checker_of(launch)->key_bits; bits && facts;)
        facts = ((Node *)at(launch, facts))->items[key >> (bits -= DIGIT_BITS) & (BRANCHES - 1)];
    return facts;
}

static u32 with_fact_below(Launch *launch, u32 facts, u64 key, u32 time, u64 bits) {
    if (!bits) return later(facts, time);
    Node node = node_at(launch, facts);
    u32 *item = node.items + (key >> (bits - DIGIT_BITS) & (BRANCHES - 1)), old = *item;
    *item = with_fact_below(launch, old, key, time, bits - DIGIT_BITS);
    return *item == old ? facts : keep_node(launch, node);
}

static u32 with_fact(Launch *launch, u32 facts, u64 key, u32 time) {
    return time ? with_fact_below(launch, facts, key, time, checker_of(launch)->key_bits) : facts;
}

static u32 joined_below(Launch *launch, u32 a, u32 b, u64 bits) {
    if (!bits || !a || !b || a == b) return later(a, b);
    Node first = node_at(launch, a), second = node_at(launch, b), both;
    int is_first = 1, is_second = 1;
    for (int i = 0; i < BRANCHES; ++i) {
        both.items[i] = joined_below(launch, first.items[i], second.items[i], bits - DIGIT_BITS);
        is_first &= both.items[i] == first.items[i];
        is_second &= both.items[i] == second.items[i];
    }
    /* Of two equal sets always the newer, so that they come to share their nodes. */
    return is_first && is_second ? later(a, b) : is_first ? a : is_second ? b : keep_node(launch, both);
}

static inline u32 joined(Launch *launch, u32 a, u32 b) {
    return !a || !b ? a | b : joined_below(launch, a, b, checker_of(launch)->key_bits);
}

static __attribute__((noinline)) int covers(Block *block, u32 facts, Access access, u32 scopes) {
    if (!facts) return 0;
    __auto_type cached = checker_of(block->launch)->times + access.block % CACHED_TIMES;
    if (cached->facts != facts || cached->block != access.block) {
        cached->facts = facts, cached->block = access.block;
        cached->time = time_of(block->launch, facts, key_of(access.block - 1, DEVICE, WHOLE_BLOCK_KEY));
    }
    if (access.round < cached->time) return 1;
    u32 keys[] = {WHOLE_BLOCK_KEY, access.thread, FIRST_WARP_KEY + warp_of(block, access.thread)};
    for (u32 scope = DEVICE; scope < scopes; ++scope)
        for (int i = 0; i < 3; ++i)
            if (access.round < time_of(block->launch, facts, key_of(access.block - 1, scope, keys[i]))) return 1;
    return 0;
}

static inline int is_same_warp(Block *block, u32 thread, Access access) {
    return access.block == watch_of(block)->now.id && warp_of(block, access.thread) == warp_of(block, thread);
}

static inline int is_ordered(Block *block, u32 thread, Access access, u32 space) {
    Watch *watch = watch_of(block);
    int same_block = access.block == watch->now.id;
    if (!access.block) return 1;
    if (same_block) {
        if (access.thread == thread || access.round < watch->now.barrier_times[space]) return 1;
        u32 warp = warp_of(block, thread), lane = access.thread & (block->launch->warp_size - 1);
        if (warp == warp_of(block, access.thread) &&
            (access.round < watch->now.warp_times[warp] ||
             (watch->now.split[warp] && access.round < watch->lane_times[thread][lane])))
            return 1;
        if (watch->now.has_tiles && access.round < watch->tile_times[warp][warp_of(block, access.thread)]) return 1;
    } else if (access.block <= block->launch->block_base) {
        /* Of the launches before this one, only its parent is taken to run beside it. */
        if (access.block - 1ull - block->launch->parent_base >= block->launch->parent_blocks) return 1;
    }
    u32 own = watch->threads[thread].known, scopes = same_block ? SCOPES : 1;
    return (own | watch->now.known) &&
           (covers(block, own, access, scopes) || covers(block, watch->now.known, access, scopes));
}

static void fence(Block *block, u32 thread, u32 scope) {
    Watch *watch = watch_of(block);
    Watched *self = watch->threads + thread;
    u32 known = joined(block->launch, self->known, watch->now.known);
    for (u32 warp = 0; watch->now.has_tiles && warp <= warp_of(block, block->end - block->threads - 1); ++warp)
        known = with_fact(block->launch, known, key_of(number_of(block), scope, FIRST_WARP_KEY + warp),
                          watch->tile_times[warp_of(block, thread)][warp]);
    self->fences[scope] = (Fence){round_of(block) + 1, watch->now.last_barrier_time, self->warp_time, known, 0};
    watch->now.has_fenced = 1;
}

/* Worked out only when it is asked for: often every thread fences, and one a block goes on to signal. */
static u32 fenced_facts(Block *block, u32 thread, u32 scope) {
    Launch *launch = block->launch;
    Fence *fence = watch_of(block)->threads[thread].fences + scope;
    if (fence->time && !fence->facts) {
        u64 key = key_of(number_of(block), scope, 0);
        u32 facts = with_fact(launch, fence->known, key + WHOLE_BLOCK_KEY, fence->barrier_time);
        facts = with_fact(launch, facts, key + FIRST_WARP_KEY + warp_of(block, thread), fence->warp_time);
        fence->facts = with_fact(launch, facts, key + thread, fence->time);
    }
    return fence->facts;
}

/* What a thread hands on by writing to an atomic or a signal. */
static u32 releasable(Block *block, u32 thread) {
    Watch *watch = watch_of(block);
    u32 facts = joined(block->launch, watch->threads[thread].inherited, fenced_facts(block, thread, UNFENCED));
    for (u32 scope = DEVICE; scope < SCOPES; ++scope) {
        facts = joined(block->launch, facts, watch->now.inherited[scope]);
        facts = joined(block->launch, facts, fenced_facts(block, thread, scope));
    }
    return facts;
}

/* The thread has just fenced. */
static u32 at_launch(Block *block, Thread *thread) { return releasable(block, thread - block->threads); }

/* After a barrier, any thread may release what the block's threads had fenced. */
static void pool_fences(Block *block, u32 scope) {
    Launch *launch = block->launch;
    Watch *watch = watch_of(block);
    u32 count = block->end - block->threads, any = 0, covered = 0, whole = 1, facts = watch->now.inherited[scope];
    for (u32 thread = 0; thread < count; ++thread) {
        Fence *fence = watch->threads[thread].fences + scope;
        any |= fence->time;
        covered = later(covered, fence->barrier_time);
    }
    if (!any) return;
    for (Watched *item = watch->threads; item < watch->threads + count; ++item)
        whole &= item->written_time <= later(covered, item->fences[scope].time);
    if (whole) {
        facts = joined(launch, facts, watch->now.known);
        facts = with_fact(launch, facts, key_of(number_of(block), scope, WHOLE_BLOCK_KEY), round_of(block) + 1);
    }
    for (u32 thread = 0; thread < count; ++thread) {
        if (!whole) facts = joined(launch, facts, fenced_facts(block, thread, scope));
        watch->threads[thread].fences[scope] = (Fence){0};
    }
    watch->now.inherited[scope] = facts;
}

static void order_block(Block *block, u32 skipped) {
    Watch *watch = watch_of(block);
    for (Watched *item = watch->threads; item < watch->threads + (block->end - block->threads); ++item) {
        watch->now.known = joined(block->launch, watch->now.known, item->known);
        watch->now.has_read_atomic |= item->has_read_atomic;
        item->known = item->access_order = item->stray_where = 0;
    }
    for (u32 scope = DEVICE; watch->now.has_fenced && scope < SCOPES; ++scope) pool_fences(block, scope);
    watch->now.last_barrier_time = round_of(block) + 1;
    if (!(skipped & SKIPS_SHARED)) watch->now.barrier_times[SHARED] = watch->now.last_barrier_time;
    if (!(skipped & SKIPS_GLOBAL)) watch->now.barrier_times[GLOBAL] = watch->now.last_barrier_time;
}

/* The threads from `first` to `end` are whole warps. */
static void order_tile(Block *block, u32 first, u32 end) {
    Watch *watch = watch_of(block);
    u32 low = warp_of(block, first), high = warp_of(block, end - 1), times[MOST_THREADS / 32] = {0};
    if (!watch->now.has_tiles) __builtin_memset(watch->tile_times, 0, sizeof watch->tile_times);
    watch->now.has_tiles = 1;
    for (u32 warp = low; warp <= high; ++warp)
        for (u32 other = 0; other < MOST_THREADS / 32; ++other)
            times[other] = low <= other && other <= high ? round_of(block) + 1
                                                         : later(times[other], watch->tile_times[warp][other]);
    for (u32 warp = low; warp <= high; ++warp) __builtin_memcpy(watch->tile_times[warp], times, sizeof times);
    u32 known = 0, inherited = 0;
    for (u32 thread = first; thread < end; ++thread) {
        known = joined(block->launch, known, watch->threads[thread].known);
        if (watch->now.has_fenced) inherited = joined(block->launch, inherited, releasable(block, thread));
    }
    for (Watched *item = watch->threads + first; item < watch->threads + end; ++item)
        item->known = known, item->inherited = inherited, item->access_order = 0;
}

/* Every block arrives in one phase before any leaves in the next. What it learns then covers all that it knew. */
static void at_grid(Block *block, int is_leaving) {
    Launch *launch = block->launch;
    u32 *facts = checker_of(launch)->before_phase + (launch->phase + !is_leaving) % 2;
    if (is_leaving) watch_of(block)->now.known = *facts;
    else *facts = with_fact(launch, *facts, key_of(number_of(block), DEVICE, WHOLE_BLOCK_KEY), round_of(block) + 1);
}

/* Any warp operation passes on what one lane has learnt, as when it tells the others that their block is the last. */
static void order_lanes(Block *block, u32 first, u64 members, u64 whole_warp, int synchronises) {
    Launch *launch = block->launch;
    Watch *watch = watch_of(block);
    Watched *lanes = watch->threads + first;
    u32 time = round_of(block) + 1, warp = warp_of(block, first), known = 0, inherited = 0;
    EACH_LANE(lane, members) {
        known = joined(launch, known, lanes[lane].known);
        if (watch->now.has_fenced) inherited = joined(launch, inherited, releasable(block, first + lane));
    }
    EACH_LANE(lane, members) {
        lanes[lane].known = known;
        lanes[lane].inherited = inherited;
        lanes[lane].met = members;
        lanes[lane].met_time = time;
        if (synchronises) lanes[lane].warp_time = time;
    }
    if (!synchronises) return;
    if (members == whole_warp) {
        watch->now.warp_times[warp] = time;
        return;
    }
    u32 (*rows)[64] = watch->lane_times + first, times[64] = {0};
    if (!watch->now.split[warp]) __builtin_memset(rows, 0, launch->warp_size * sizeof *rows);
    watch->now.split[warp] = 1;
    EACH_LANE(lane, members)
        for (int other = 0; other < 64; ++other) times[other] = later(times[other], rows[lane][other]);
    EACH_LANE(lane, members) times[lane] = time;
    EACH_LANE(lane, members) __builtin_memcpy(rows[lane], times, sizeof times);
}
