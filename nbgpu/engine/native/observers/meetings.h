/* Checks who comes to a barrier or a warp operation. */
#pragma once

#include "ordering.h"

/* A GPU does not wait for a thread that has exited. One that went on working past the place is another matter. */
static inline int went_past(const Watched *exited, const Watched *waiting) {
    return exited->access_order > waiting->order;
}

static void at_barrier(Block *block) {
    Watched *threads = watch_of(block)->threads;
    u32 count = block->end - block->threads, first = block->queue[0] - block->threads, skipped = 0;
    Watched *leader = threads + first;
    for (u32 thread = 0; thread < count; ++thread) {
        Watched *item = threads + thread;
        int came = block->threads[thread].state == AT_BARRIER;
        if (came) skipped |= item->marks;
        if (came && item->where == leader->where) continue;
        Finding finding = {.problem = BARRIER_CALLERS, .where = item->where, .other_where = leader->where};
        if (!came) finding = (Finding){went_past(item, leader) ? BARRIER_SKIPPED : BARRIER_RETURNED, leader->where};
        finding.other_thread = first;
        report(block, thread, finding);
    }
    order_block(block, skipped);
}

/* A tile's threads may meet from different places, so only those that never came are told of. */
static void at_tile(Block *block, Thread *first, Thread *end) {
    Watched *threads = watch_of(block)->threads;
    u32 low = first - block->threads, high = end - block->threads, leader = low;
    while (block->threads[leader].state != AT_BARRIER) ++leader;
    for (u32 thread = low; thread < high; ++thread)
        if (block->threads[thread].state != AT_BARRIER)
            report(block, thread,
                   (Finding){went_past(threads + thread, threads + leader) ? BARRIER_SKIPPED : BARRIER_RETURNED,
                             threads[leader].where, .other_thread = leader});
    order_tile(block, low, high);
}

/* Reading an absent lane is common and harmless where the value is thrown away, as in a reduction's upper lanes.
 * So the value is followed from lane to lane, and reported only if it is stored. */
static void follow_strays(Thread *warp, Watched *lanes, u64 group, u64 exited) {
    u64 first = __builtin_ctzll(group), strays = 0, tainted = 0;
    int broadcast = 1;
    EACH_LANE(lane, group) {
        strays |= (u64)(lanes[lane].stray_where != 0) << lane;
        broadcast &= warp[lane].source_lane == warp[first].source_lane;
    }
    EACH_LANE(lane, group) {
        Watched *self = lanes + lane;
        u32 source = warp[lane].source_lane & 63;
        int absent = !(group >> source & 1);
        if (!(absent || strays >> source & 1) || !(broadcast || self->marks & CONSUMED)) continue;
        tainted |= 1ull << lane;
        /* In practice it is zero, which NVIDIA's own samples count on in sums whose masks are right. */
        int is_zero = absent ? self->marks & SUMMED && !(exited >> source & 1)
                             : lanes[source].stray_problem == MASK_STRAY_ZERO;
        if (!self->stray_where || !is_zero) self->stray_problem = is_zero ? MASK_STRAY_ZERO : MASK_STRAY_VALUE;
        self->stray_where = absent ? self->where : lanes[source].stray_where;
        self->stray_mask = warp[lane].state == AT_MASKED ? warp[lane].key : group;
        self->stray_lanes = group;
    }
    if (broadcast) EACH_LANE(lane, group & ~tainted) lanes[lane].stray_where = 0;
}

static void check_mask(Block *block, Thread *warp, u64 group, u64 present, u64 exited) {
    u32 first = warp - block->threads, leader = __builtin_ctzll(group);
    Watched *lanes = watch_of(block)->threads + first;
    u64 mask = warp[leader].key, missing = mask & present & ~group, absent = missing & ~exited;
    EACH_LANE(lane, missing & exited) absent |= (u64)went_past(lanes + lane, lanes + leader) << lane;
    /* On 32 lanes, ROCm drops the upper half of a mask. */
    u64 is_exact = lanes[leader].marks & EXACT_MASK, width = ~0ull >> (64 - block->launch->warp_size);
    if (is_exact) missing = mask & width & ~group;
    EACH_LANE(lane, missing || group & ~mask ? group : 0) {
        u64 problem = absent ? MASK_ABSENT : is_exact ? MASK_INEXACT : MASK_RETURNED;
        if (!(mask >> lane & 1)) problem = MASK_OMITS_CALLER;
        if (missing || problem == MASK_OMITS_CALLER)
            report(block, first + lane, (Finding){problem, lanes[lane].where, .mask = mask, .lanes = group});
    }
}

static void at_warp_operation(Block *block, Thread *warp, u64 group) {
    u32 first = warp - block->threads;
    Thread *leader = warp + __builtin_ctzll(group);
    Watched *lanes = watch_of(block)->threads + first;
    u64 left = block->end - warp, count = left < block->launch->warp_size ? left : block->launch->warp_size;
    u64 present = ~0ull >> (64 - count), exited = 0;
    EACH_LANE(lane, present & ~group) exited |= (u64)(warp[lane].state == RUNNING) << lane;
    int is_masked = leader->state == AT_MASKED;
    if (is_masked && leader->operation != __NBGPU_MATRIX) { /* That one faults by itself. */
        check_mask(block, warp, group, present, exited);
        exited &= leader->key;
    }
    if (leader->operation == __NBGPU_SHUFFLE) follow_strays(warp, lanes, group, is_masked ? exited : 0);
    order_lanes(block, first, group | exited, present, lanes[leader - warp].marks & SYNC);
}
