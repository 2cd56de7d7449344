/* Asynchronous copies by a group. The engine makes them at once, and a GPU at any time up to the wait.
 *
 * All threads start the same copies in the same order, so a thread's nth copy is the block's. */
#pragma once

#include "races.h"

static void start_copy(Block *block, Watched *self, u64 where) {
    Copy *copy = watch_of(block)->now.copies + self->copies_started % MOST_COPIES;
    self->pending_copies |= 1u << self->copies_started++ % MOST_COPIES;
    if (copy->number != self->copies_started) *copy = (Copy){self->copies_started, where, .low = {~0ull, ~0ull}};
}

static inline Copy *latest_copy(Block *block, Watched *self) {
    return watch_of(block)->now.copies + (self->copies_started - 1) % MOST_COPIES;
}

/* With no list, the wait is for all copies. */
static void await_copies(Block *block, Watched *self, const u64 *events) {
    EACH_LANE(slot, self->pending_copies)
        for (u64 i = 0; i < (events ? self->event_count : 1); ++i)
            if (!events || events[i] == watch_of(block)->now.copies[slot].event) self->pending_copies &= ~(1u << slot);
}

static void extend_copy(const Event *event, Watched *self) {
    Copy *copy = latest_copy(event->block, self);
    u32 side = (event->flags & KINDS) != READ;
    if (event->address < copy->low[side]) copy->low[side] = event->address;
    if (event->address + event->length > copy->high[side]) copy->high[side] = event->address + event->length;
}

/* A copy with a stride leaves gaps, so the cell must have been its own as well. */
static __attribute__((noinline)) void check_copies(const Event *event, Cell *cell, Watched *self) {
    u64 address = event->shadow->region.base + event->offset;
    int touched[2] = {(event->flags & KINDS) != READ && cell->reads[0].is_copy, cell->write.is_copy};
    EACH_LANE(slot, self->pending_copies) {
        Copy *copy = watch_of(event->block)->now.copies + slot;
        for (u32 side = 0; side < 2; ++side)
            if (touched[side] && copy->low[side] <= address && address < copy->high[side])
                report(event->block, event->access.thread,
                       (Finding){COPY_EARLY, event->where, copy->where, event->shadow->region.id,
                                 .offset = event->offset, .kind = event->flags & KINDS, .other_kind = side});
    }
}

static void report_pending_copies(Block *block) {
    Watch *watch = watch_of(block);
    for (u32 thread = 0; thread < block->end - block->threads && !block->faults; ++thread)
        EACH_LANE(slot, watch->threads[thread].pending_copies)
            report(block, thread, (Finding){COPY_NOT_AWAITED, watch->now.copies[slot].where});
}
