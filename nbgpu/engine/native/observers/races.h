/* Holds an access against those that a cell remembers.
 *
 * Two accesses race if one writes and nothing orders them, unless both are strong: atomics, and volatile accesses
 * to a signal, which is memory that some thread polls. A cell keeps one write, and two of each other class. */
#pragma once

#include "ordering.h"
#include "shadow.h"

typedef struct {
    Block *block;
    Shadow *shadow;
    Access access;
    u32 flags;
    u64 where, address, length;
    const char *value; /* what is about to be stored, if that is known */
    u64 offset, step;  /* of the cell */
} Event;

static int changes_nothing(const Event *event) {
    const char *old = (const char *)(event->shadow->region.base + event->offset);
    if (!event->value) return 0;
    for (u64 i = 0; i < event->step; ++i)
        if (old[i] != event->value[(u64)old - event->address + i]) return 0;
    return 1;
}

static __attribute__((noinline)) void report_race(const Event *event, Access other, u64 problem) {
    Block *block = event->block;
    Watch *watch = watch_of(block);
    Access own = event->access;
    Watched *self = watch->threads + own.thread;
    int same_block = other.block == own.block, same_warp = is_same_warp(block, own.thread, other);
    /* Lockstep orders one statement before the next, but not the lanes of a single store. */
    int at_once = own.kind != READ && other.kind != READ && other.round == own.round && other.site == own.site;
    u32 known = joined(block->launch, self->known, watch->now.known);
    /* One block's volatile accesses go through one cache in order, so a lock around them works without a fence. */
    if (problem == RACE && same_block && own.is_volatile && other.is_volatile &&
        covers(block, known, other, UNFENCED + 1))
        problem = RACE_UNFENCED;
    if (problem == RACE && same_warp && !at_once && !own.is_atomic && !other.is_atomic) {
        u32 lane = other.thread & (block->launch->warp_size - 1);
        if (own.is_volatile || other.is_volatile) problem = RACE_LOCKSTEP;
        else if (other.round < self->met_time && self->met >> lane & 1) problem = RACE_WARP_OPERATION;
    }
    int narrow = !same_block && (own.block_scope || other.block_scope || covers(block, known, other, SCOPES));
    u64 hints = HINT_BARRIER_FLAG * (same_block && other.round < watch->now.last_barrier_time) |
                HINT_ATOMICS * (self->has_read_atomic || watch->now.has_read_atomic) | HINT_BLOCK_SCOPE * narrow;
    report(block, own.thread,
           (Finding){.problem = problem, .where = event->where, .other_where = other.site,
                     .id = event->shadow->region.id, .other_block = other.block - 1, .other_thread = other.thread,
                     .offset = event->offset, .length = event->length, .kind = own.is_atomic ? UPDATE : own.kind,
                     .other_kind = other.is_atomic ? UPDATE : other.kind, .hints = hints});
}

static inline int races(const Event *event, Access other) {
    return !is_ordered(event->block, event->access.thread, other, event->shadow->space);
}

static inline void check_pair(const Event *event, Access pair[2]) {
    for (int i = 0; i < 2; ++i)
        if (races(event, pair[i])) report_race(event, pair[i], RACE);
}

/* Drops what is ordered before the new access. Of the rest the farthest stays, as the hardest to order. */
static inline void remember(const Event *event, Access pair[2]) {
    Access own = event->access;
    if (races(event, pair[0])) {
        int distances[2];
        for (int i = 0; i < 2; ++i)
            distances[i] = (pair[i].block != own.block) + !is_same_warp(event->block, own.thread, pair[i]);
        if (distances[0] > distances[1] || !races(event, pair[1])) pair[1] = pair[0];
    }
    pair[0] = own;
}

static inline u32 *store_slot(const Event *event) {
    u32 hash = (u32)(event->address * 0x9e3779b97f4a7c15 >> 32);
    return watch_of(event->block)->threads[event->access.thread].stores + hash % STORES_REMEMBERED;
}

static inline u32 store_tag(const Event *event) { return (u32)(event->address ^ event->address >> 32); }

static void release_through(const Event *event, Cell *cell) {
    Block *block = event->block;
    Traffic *traffic = watch_of(block)->now.has_fenced ? traffic_of(block->launch, cell) : 0;
    if (traffic) traffic->released = joined(block->launch, traffic->released, releasable(block, event->access.thread));
}

/* A thread that has polled memory comes after the strong writes that it saw there. */
static inline int was_polled(Launch *launch, Cell *cell) {
    return cell->traffic && ((Traffic *)at(launch, cell->traffic))->polls[0].block;
}

static inline void plain_read(Event *event, Cell *cell) {
    Launch *launch = event->block->launch;
    int polled = was_polled(launch, cell), settled = cell->write.block != 0;
    if (races(event, cell->write) && !(polled && cell->write.is_volatile)) {
        settled = cell->write.silent && *store_slot(event) == store_tag(event);
        report_race(event, cell->write, settled ? RACE_SAME_VALUE : RACE);
    }
    if (cell->traffic && !polled) check_pair(event, ((Traffic *)at(launch, cell->traffic))->updates);
    event->access.silent = settled;
    remember(event, cell->reads);
}

static inline void plain_write(Event *event, Cell *cell) {
    Launch *launch = event->block->launch;
    int polled = was_polled(launch, cell), silent = 0, contested = 0;
    if (races(event, cell->write) && !(polled && cell->write.is_volatile)) {
        /* Lanes in lockstep that all add one store the same value, and lose all but one of the additions. */
        silent = changes_nothing(event) && !(cell->write.contested && cell->write.round == event->access.round);
        report_race(event, cell->write, silent ? RACE_SAME_VALUE : RACE);
    }
    for (Access *read = cell->reads; read < cell->reads + 2; ++read) {
        if (!races(event, *read)) continue;
        int harmless = silent && read->silent;
        contested |= !harmless;
        report_race(event, *read, harmless ? RACE_SAME_VALUE : RACE);
    }
    if (cell->traffic) {
        Traffic *traffic = at(launch, cell->traffic);
        check_pair(event, polled ? traffic->polls : traffic->updates);
        *traffic = (Traffic){.released = traffic->released};
    }
    event->access.silent = silent;
    event->access.contested = contested;
    *cell = (Cell){.write = event->access, .traffic = cell->traffic, .is_signal = cell->is_signal};
    *store_slot(event) = store_tag(event);
    /* It may turn out to be a signal, once a thread comes to poll it. */
    if (event->access.is_volatile) release_through(event, cell);
}

/* A thread that sees a flag clear, sets it and later clears it again has held a lock. With no atomic, a second one
 * could have seen it clear at the same time. Threads that pass a turn on each wait for a value of their own. */
static void follow_lock(const Event *event, Traffic *traffic, Watched *self) {
    Lock *lock = &self->lock;
    u32 value = 0, is_own = lock->address == event->address;
    const char *source = event->access.kind == READ ? (const char *)event->address : event->value;
    for (u64 i = 0; source && i < event->length && i < sizeof value; ++i) value |= (u32)(u8)source[i] << 8 * i;
    if (event->access.kind == READ) {
        if (!(event->flags & ATOMIC) && (!lock->set_where || is_own)) *lock = (Lock){event->address, 0, event->access, value};
    } else if (is_own && !lock->set_where) {
        if (event->flags & ATOMIC || value == lock->seen) *lock = (Lock){0};
        else lock->set_where = event->where;
    } else if (is_own) {
        Access other = traffic->locker;
        int is_release = event->flags & ATOMIC || value == lock->seen;
        if (is_release && other.block && (other.block != lock->test.block || other.thread != lock->test.thread))
            report(event->block, lock->test.thread,
                   (Finding){RACE_LOCK, lock->set_where, other.site, event->shadow->region.id, .kind = WRITE,
                             .other_block = other.block - 1, .other_thread = other.thread, .offset = event->offset});
        if (is_release) traffic->locker = lock->test;
        *lock = (Lock){0};
    }
}

static void strong_access(Event *event, Cell *cell) {
    Block *block = event->block;
    Watched *self = watch_of(block)->threads + event->access.thread;
    Traffic *traffic = traffic_of(block->launch, cell);
    if (!traffic) return;
    Access own = event->access;
    if (event->flags & SIGNAL) cell->is_signal = 1;
    if (cell->is_signal && event->shadow->region.base + event->offset == event->address) follow_lock(event, traffic, self);
    if (own.kind != WRITE && event->flags & USED) {
        self->known = joined(block->launch, self->known, traffic->released);
        self->has_read_atomic = 1;
        if (cell->write.is_volatile && cell->write.block == own.block)
            self->known = with_fact(block->launch, self->known, key_of(number_of(block), UNFENCED, cell->write.thread),
                                    cell->write.round + 1);
    }
    if (cell->is_signal && cell->write.is_volatile) {
        if (own.kind == UPDATE && event->flags & USED) cell->write = (Access){0};
    } else if (races(event, cell->write)) {
        report_race(event, cell->write, RACE);
    }
    for (Access *other = traffic->updates; other < traffic->updates + 2; ++other)
        if ((own.block_scope || other->block_scope) && other->block != own.block && races(event, *other))
            report_race(event, *other, RACE);
    if (own.kind == READ) return remember(event, traffic->polls);

    for (Access *read = cell->reads; read < cell->reads + 2; ++read)
        if (!(cell->is_signal && read->is_volatile) && races(event, *read)) report_race(event, *read, RACE);
    traffic->polls[0] = traffic->polls[1] = (Access){0};
    /* Its result tells the thread that the earlier ones are done, as a ticket tells the last block. */
    int is_ticket = event->flags & (TESTED | SIGNAL) ||
                    (event->flags & USED && watch_of(block)->now.has_fenced);
    if (own.kind == UPDATE && is_ticket) traffic->updates[0] = traffic->updates[1] = (Access){0};
    remember(event, traffic->updates);
    cell->unwritten = 0;
    if (self->has_volatile_data) fence(block, own.thread, UNFENCED);
    self->has_volatile_data = 0;
    release_through(event, cell);
}

static inline void check_cell(Event *event, Cell *cell) {
    u32 flags = event->flags, kind = flags & KINDS;
    int signals = flags & VOLATILE && (cell->is_signal || (kind == READ && flags & SIGNAL));
    if (flags & ATOMIC || signals || (kind == READ && flags & GUESS)) return strong_access(event, cell);
    if (flags & VOLATILE) watch_of(event->block)->threads[event->access.thread].has_volatile_data = 1;
    if (kind == READ) plain_read(event, cell);
    else if (kind == WRITE) plain_write(event, cell);
    else clear_cell(event->block->launch, cell);
}
