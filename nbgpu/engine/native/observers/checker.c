/* The checker: races, reads of what nothing wrote, misaligned accesses, and barriers and masks that miss threads. */

#include "copies.h"
#include "flights.h"
#include "footprints.h"
#include "meetings.h"
#include "private.h"
#include "races.h"

static u64 begin(Block *block, u64 number) {
    Launch *launch = block->launch;
    Header *header = launch->results;
    Checker *checker = checker_of(launch);
    if (!header->scratch_used) {
        take(launch, sizeof(Checker));
        checker->allocations = take_memory(launch, launch->allocation_count * sizeof(Shadow));
        u64 blocks = launch->is_family ? 1ull << 32 : launch->grid[0] * launch->grid[1] * launch->grid[2];
        for (checker->key_bits = KEY_SHIFT; (blocks - 1) >> (checker->key_bits - KEY_SHIFT);)
            checker->key_bits += DIGIT_BITS;
    }
    int is_first = !block->runner && !launch->residents;
    if (!block->observed && is_first && (block->observed = checker->first_watch))
        __builtin_memset(watch_of(block)->slots, 0, launch->slot_count * sizeof(Shadow));
    if (!block->observed && (block->observed = take_memory(launch, sizeof(Watch))))
        watch_of(block)->slots = take_memory(launch, launch->slot_count * sizeof(Shadow));
    if (is_first) checker->first_watch = block->observed;
    if (header->exhausted) return NO_BLOCK;
    Watch *watch = watch_of(block);
    __builtin_memset(&watch->now, 0, sizeof watch->now);
    __builtin_memset(watch->threads, 0, (block->end - block->threads) * sizeof(Watched));
    watch->now.id = launch->block_base + number + 1;
    watch->now.known = launch->known;
    return number;
}

static void end(Block *block) {
    for (u32 thread = 0; thread < block->end - block->threads && !((Header *)block->launch->results)->exhausted; ++thread)
        land_groups(block, watch_of(block)->threads + thread, -1);
    if (watch_of(block)->now.copies[0].number) report_pending_copies(block);
    ((Header *)block->launch->results)->blocks++;
}

static __attribute__((noinline)) void report_access(const Event *event, u64 problem, u64 offset) {
    report(event->block, event->access.thread,
           (Finding){problem, event->where, .id = event->shadow->region.id, .offset = offset, .length = event->length,
                     .kind = event->flags & KINDS, .mask = 1 << (event->flags >> ALIGNMENT_SHIFT)});
}

/* In shared memory the other lanes' values are often never read, but a warp's first lane holds its result. */
static __attribute__((noinline)) void report_stray(const Event *event, Watched *self, u32 lane) {
    if (event->shadow->space == SHARED && lane != (u32)__builtin_ctzll(self->stray_lanes)) return;
    report(event->block, event->access.thread,
           (Finding){self->stray_problem, self->stray_where, event->where, .mask = self->stray_mask,
                     .lanes = self->stray_lanes});
}

static __attribute__((noinline)) void check_origins(const Event *event) {
    u32 own = event->flags >> ORIGIN_SHIFT & MOST_ORIGINS, writes = (event->flags & KINDS) != READ;
    u64 start = event->address - event->shadow->region.base;
    for (u64 offset = start; own && offset < start + event->length; ++offset) {
        u8 *both = event->shadow->origins + offset;
        u32 writer = *both >> 4, reader = *both & MOST_ORIGINS;
        u32 other = writer && writer != own ? writer : writes && reader != own ? reader : 0;
        if (other)
            report(event->block, event->access.thread,
                   (Finding){other == writer ? ALIAS_AFTER_WRITE : ALIAS_AFTER_READ, event->where,
                             .id = event->shadow->region.id, .offset = offset, .kind = event->flags & KINDS,
                             .mask = own - 1, .lanes = other - 1});
        *both = writes ? own << 4 | reader : writer << 4 | own;
    }
}

static void check_cells(Event *event, Watched *self) {
    Block *block = event->block;
    u64 start = event->address - event->shadow->region.base, end = start + event->length, unwritten = end;
    u32 shift = __builtin_ctzll(start | end | 1 << COARSEST_SHIFT), flags = event->flags, any_written = 0;
    int flies = self->is_copying && (flags & KINDS) == WRITE;
    for (event->offset = start; event->offset < end; event->offset += event->step) {
        Page *page = page_of(block, event->shadow, event->offset, shift);
        if (!page) return;
        Cell *cell = (Cell *)at(block->launch, page->cells) + (event->offset % PAGE_BYTES >> page->shift);
        event->step = 1 << page->shift;
        if (!cell->unwritten) any_written = 1;
        else if (unwritten == end) unwritten = event->offset;
        if (self->pending_copies && !(flags & COPYING)) check_copies(event, cell, self);
        if (cell->write.kind == FRESH) report_flight(event, cell);
        else check_cell(event, cell);
        if (flies) cell->write.kind = FRESH;
    }
    if (flies) start_flight(event, self);
    if (self->is_in_own_state || (flags & AHEAD && event->shadow->space == SHARED)) return;
    int reads = (flags & KINDS) == READ || ((flags & KINDS) == UPDATE && (flags & (EXCHANGE | USED)) != EXCHANGE);
    if (unwritten < end && reads && !(flags & COMPOSITE && any_written)) report_access(event, UNWRITTEN, unwritten);
}

static __attribute__((noinline)) void give_up(Thread *thread, Block *block, u64 where) {
    ((typeof(fail) *)block->services.fail)(thread, block, where, FAULT_TRAP, 0, 0, 0, 0);
}

static void access(Thread *thread, Block *block, u64 where, u64 order, u64 address, u64 length, u32 flags,
                   const char *value) {
    if (!length) return;
    Watch *watch = watch_of(block);
    u32 number = thread - block->threads, kind = flags & KINDS;
    Watched *self = watch->threads + number;
    if (++self->accesses == ((Header *)block->launch->results)->most_accesses) give_up(thread, block, where);
    flags |= self->marks;
    if (is_own_stack(block, address)) return private_access(block, number, where, address, length, flags);
    Shadow *shadow = shadow_of(block, address);
    if (!shadow || address - shadow->region.base + length > shadow->region.size) return;
    if ((shadow->is_constant && kind != READ) || (flags & GLOBAL_ONLY && (shadow->is_constant || shadow->space == SHARED)))
        report(block, number, (Finding){WRONG_SPACE, where, .id = shadow->region.id, .kind = kind});
    int misaligned = (address & ((1 << (flags >> ALIGNMENT_SHIFT)) - 1)) != 0;
    self->access_order = order;
    if (block->launch->marks) leave_footprint(block->launch, shadow, where, address, length, flags);
    if (shadow->dormant && kind == READ && !misaligned) return;

    Access own = {.block = watch->now.id, .round = round_of(block), .is_volatile = (flags & VOLATILE) != 0,
                  .block_scope = (flags & BLOCK_SCOPE) != 0, .is_atomic = flags & ATOMIC && kind != READ,
                  .is_copy = (flags & COPYING) != 0, .site = SITE(where), .thread = number, .kind = kind};
    Event event = {block, shadow, own, flags, where, address, length, value};
    if (misaligned) report_access(&event, MISALIGNED, address - shadow->region.base);
    if (kind != READ) {
        shadow->dormant = 0;
        if (shadow->space == GLOBAL) self->written_time = own.round + 1;
        if (self->stray_where && flags & CONSUMED) report_stray(&event, self, thread->lane);
        if (flags & RELEASE) fence(block, number, flags & BLOCK_SCOPE ? BLOCK : DEVICE);
    }
    if (shadow->origins) check_origins(&event);
    if (flags & COPYING) extend_copy(&event, self);
    check_cells(&event, self);
}

static void note(Thread *thread, Block *block, u64 where, u64 order, u32 what, u64 value) {
    u32 number = thread - block->threads;
    Watched *self = watch_of(block)->threads + number;
    switch (what) {
    case NOTE_MARK: self->marks |= value; break;
    case NOTE_UNMARK: self->marks &= ~value; break;
    case NOTE_ARRIVE: self->where = where, self->order = order; break;
    case NOTE_RETURN: self->access_order = 0; break;
    case NOTE_LEAVES_ROW: report(block, number, (Finding){LEFT_ROW, where, .offset = (i64)value >> 32, .length = (u32)value}); break;
    case NOTE_OVERFLOW: report(block, number, (Finding){OVERFLOWED, where, .offset = value}); break;
    case NOTE_COPY: start_copy(block, self, where); break;
    case NOTE_EVENT: latest_copy(block, self)->event = value; break;
    case NOTE_EVENT_COUNT: self->event_count = value; break;
    case NOTE_AWAIT: await_copies(block, self, (const u64 *)value); break;
    case NOTE_FENCE: fence(block, number, (self->marks | value) & BLOCK_SCOPE ? BLOCK : DEVICE); break;
    case NOTE_TOLD + __NBGPU_COPYING: self->is_copying = value; break;
    case NOTE_TOLD + __NBGPU_COPIES_COMMIT: self->groups++; break;
    case NOTE_TOLD + __NBGPU_COPIES_WAIT: land_groups(block, self, value); break;
    case NOTE_TOLD + __NBGPU_COPIES_ARRIVE: tie_flights(block, self, value); break;
    case NOTE_TOLD + __NBGPU_BARRIER_PASSED: land_tied(block, value); break;
    case NOTE_TOLD + __NBGPU_OWN_STATE: self->is_in_own_state = value; break;
    case NOTE_TOLD + __NBGPU_TILE_START:
        if (value % 32) report(block, number, (Finding){TILE_START, where, .offset = value % 32});
        break;
    case NOTE_TOLD + __NBGPU_TILE_STRIDE:
        if (value % 16) report(block, number, (Finding){TILE_STRIDE, where, .length = value});
        break;
    }
}

EXPORT const Observer nbgpu_observer = {access, note, begin, end, at_barrier, at_warp_operation, at_tile, at_grid, at_launch};
