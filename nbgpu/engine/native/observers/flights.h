/* Asynchronous copies by one thread, as cp.async makes them. The engine makes them at once.
 *
 * Until its wait, such a copy's cells hold a write of the kind FRESH, with which any access races. The wait turns that
 * into a plain write at the time of the wait, so other threads need a barrier after it. */
#pragma once

#include "races.h"

static inline Flight *flight_at(Block *block, u32 handle) { return at(block->launch, handle); }

static void start_flight(const Event *event, Watched *self) {
    Block *block = event->block;
    Watch *watch = watch_of(block);
    u32 handle = watch->spare_flights ? watch->spare_flights : take(block->launch, sizeof(Flight));
    if (!handle) return;
    watch->spare_flights = flight_at(block, handle)->next;
    *flight_at(block, handle) =
        (Flight){event->address, .length = event->length, .group = self->groups, .next = self->flights};
    self->flights = handle;
}

static __attribute__((noinline)) void report_flight(const Event *event, Cell *cell) {
    report(event->block, event->access.thread,
           (Finding){COPY_IN_FLIGHT, event->where, cell->write.site, event->shadow->region.id, .offset = event->offset,
                     .other_thread = cell->write.thread, .kind = event->flags & KINDS, .other_kind = WRITE});
}

/* Takes the flight at `link` out of its list. */
static void land(Block *block, u32 *link, u32 round) {
    Flight *flight = flight_at(block, *link);
    Shadow *shadow = shadow_of(block, flight->address);
    for (u64 offset = flight->address - shadow->region.base, end = offset + flight->length; offset < end;) {
        Page *page = shadow->pages + (offset >> PAGE_SHIFT);
        Cell *cell = (Cell *)at(block->launch, page->cells) + (offset % PAGE_BYTES >> page->shift);
        if (cell->write.kind == FRESH) cell->write.kind = WRITE, cell->write.round = round;
        offset += 1 << page->shift;
    }
    u32 handle = *link;
    *link = flight->next;
    flight->next = watch_of(block)->spare_flights;
    watch_of(block)->spare_flights = handle;
}

/* Those that are in no group yet count as the latest. */
static void land_groups(Block *block, Watched *self, i64 pending) {
    for (u32 *link = &self->flights; *link;) {
        Flight *flight = flight_at(block, *link);
        if ((i64)self->groups - flight->group > pending) land(block, link, round_of(block));
        else link = &flight->next;
    }
}

static void tie_flights(Block *block, Watched *self, u64 barrier) {
    for (u32 handle = self->flights; handle; handle = flight_at(block, handle)->next) {
        Flight *flight = flight_at(block, handle);
        if (!flight->barrier) flight->barrier = barrier, flight->round = round_of(block);
        watch_of(block)->now.has_tied_flights = 1;
    }
}

/* They count as written before their thread's arrival, so passing the barrier is what orders them. */
static void land_tied(Block *block, u64 barrier) {
    Watch *watch = watch_of(block);
    for (u32 thread = 0; watch->now.has_tied_flights && thread < block->end - block->threads; ++thread)
        for (u32 *link = &watch->threads[thread].flights; *link;) {
            Flight *flight = flight_at(block, *link);
            if (flight->barrier == barrier) land(block, link, flight->round);
            else link = &flight->next;
        }
}
