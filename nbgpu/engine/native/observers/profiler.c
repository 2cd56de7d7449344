/* The profiler. Its kernels take a step before each access and branch, so a warp's lanes come in lockstep:
 * those at one place in one round make a request. */

#include "requests.h"

enum { TOUCHES_PER_SITE = 1 << 16 };
enum { GLOBAL, SHARED, SPACES, BRANCH = SPACES };

/* A site's costliest request. Offsets are from the start of the first lane's array. */
typedef struct { u64 waste, cost, id, kind, length, lanes, block, warp; i64 offsets[64]; } Sample;

typedef struct {
    u64 loads, stores, sectors, fewest_sectors, bytes;
    u64 shared_requests, passes, conflicts;
    u64 branches, divergent, flops, double_flops, tensor_flops, collisions, lanes, touches;
    Sample samples[SPACES];
} Counts;

typedef struct { u64 id, offset; u32 block; unsigned short thread; u8 kind, length; } Touch;

/* Of the sectors of one array that are read, or of those that are written: how many there are, how many of them
 * several blocks use, and where they start and end. */
typedef struct { u64 distinct, common, first, end; } Reach;

/* The notebook's process fills in the plan. Touches follow the sites. */
typedef struct {
    Header header;
    u64 site_count, touch_capacity, stride, budget, may_spin;
    u64 events, next, dropped_touches;
    u64 idle_threads, steps, most_steps; /* a step is an access, a branch or a floating-point operation */
    Sectors arrays[MOST_ARRAYS];
    Reach reaches[MOST_ARRAYS][2];
    Counts sites[];
} Results;

/* The request that is being gathered. A pointer can lead some lanes to one space and some to the other. */
typedef struct {
    u64 round, order, warp, where, kind, length;
    u64 lanes[SPACES + 1], values[64];
    Region region;
    u64 is_constant, is_of_rows;
    u64 steps[MOST_THREADS];
    u8 muted[MOST_THREADS], in_rows[MOST_THREADS], has_worked[MOST_THREADS];
} Request;

static Region region_of(Block *block, u64 address) {
    if (!is_shared(block, address)) return global_region(block->launch, address);
    u32 slot = (u32)(address - (u64)block->shared) / (u32)block->launch->slot_stride;
    return (Region){slot_address(block, slot), block->slots[slot].size, block->slots[slot].id};
}

static void keep_sample(Block *block, const Request *request, Sample *sample, u64 lanes, u64 cost, u64 waste) {
    if (sample->lanes && (waste < sample->waste || (waste == sample->waste && cost <= sample->cost))) return;
    Region region = region_of(block, request->values[__builtin_ctzll(lanes)]);
    *sample = (Sample){waste, cost, region.id, request->kind, request->length, lanes, block->number, request->warp};
    EACH_LANE(lane, lanes) sample->offsets[lane] = request->values[lane] - region.base;
}

/* A sector's record has the first block to read it and the first to write it, each plus one, or all ones after two. */
static void note_reach(Block *block, u64 sector, int writes) {
    Results *results = block->launch->results;
    u64 place = array_of(block->launch, results->arrays, sector, 2 * sizeof(u32));
    if (place == MOST_ARRAYS) return;
    u32 *user = (u32 *)record_of(block->launch, results->arrays + place, sector, 2 * sizeof(u32)) + writes;
    Reach *reach = results->reaches[place] + writes;
    if (!*user) {
        if (!reach->distinct++ || sector < reach->first) reach->first = sector;
        if (sector >= reach->end) reach->end = sector + 1;
        *user = block->number + 1;
    } else if (*user != ~0u && *user != block->number + 1) {
        reach->common++;
        *user = ~0u;
    }
}

static void count_request(Block *block, const Request *request, Counts *counts, u32 space) {
    u64 addresses[64], lanes = request->lanes[space], length = request->length, bytes = length, cost = 0, fewest;
    u64 count = sorted_addresses(request->values, lanes, addresses);
    for (u64 i = 1; i < count; ++i) {
        u64 gap = addresses[i] - addresses[i - 1];
        bytes += gap < length ? gap : length;
        counts->collisions += request->kind == UPDATE && !gap;
    }
    if (space == GLOBAL) {
        EACH_UNIT(sector, addresses, count, length, SECTOR_SHIFT) ++cost, note_reach(block, sector, request->kind != READ);
        fewest = ((bytes - 1) >> SECTOR_SHIFT) + 1;
        ++*(request->kind == READ ? &counts->loads : &counts->stores);
        counts->sectors += cost;
        counts->fewest_sectors += fewest;
        counts->bytes += bytes;
    } else {
        if (!request->is_of_rows) cost = passes_of(addresses, count, length);
        for (u64 first = 0; request->is_of_rows && first < 32; first += 8)
            cost += passes_of(addresses, sorted_addresses(request->values, lanes & 255ull << first, addresses), length);
        fewest = (count * (((length - 1) >> WORD_SHIFT) + 1) - 1) / BANKS + 1;
        counts->shared_requests++;
        counts->passes += cost;
        counts->conflicts += cost > fewest ? cost - fewest : 0;
    }
    counts->lanes += count;
    keep_sample(block, request, counts->samples + space, lanes, cost, cost > fewest ? cost - fewest : 0);
}

static void finish_request(Block *block) {
    Request *request = block->observed;
    Counts *counts = ((Results *)block->launch->results)->sites + SITE(request->where);
    for (u32 space = GLOBAL; space < SPACES; ++space)
        if (request->lanes[space]) count_request(block, request, counts, space);
    if (request->lanes[BRANCH]) {
        u64 differ = 0, first = request->values[__builtin_ctzll(request->lanes[BRANCH])];
        EACH_LANE(lane, request->lanes[BRANCH]) differ |= request->values[lane] ^ first;
        counts->branches++;
        counts->divergent += differ != 0;
        counts->lanes += __builtin_popcountll(request->lanes[BRANCH]);
    }
    request->lanes[GLOBAL] = request->lanes[SHARED] = request->lanes[BRANCH] = 0;
}

static inline Request *join_request(Thread *thread, Block *block, u64 where, u64 order, u32 class, u64 value) {
    Request *request = block->observed;
    Results *results = block->launch->results;
    u64 warp = (thread - block->threads) >> __builtin_ctzll(block->launch->warp_size);
    if (request->round != block->rounds || request->order != order || request->warp != warp) {
        finish_request(block);
        request->round = block->rounds, request->order = order, request->warp = warp, request->where = where;
        request->length = 0;
        /* Lanes that wait for a long loop must not lose patience, unless it may be waiting for them. */
        if (!results->may_spin) block->held[warp] = 0;
    }
    results->events++;
    request->steps[thread - block->threads]++;
    request->has_worked[thread - block->threads] |= class != BRANCH;
    request->lanes[class] |= 1ull << thread->lane;
    request->values[thread->lane] = value;
    return request;
}

static void log_touch(Thread *thread, Block *block, u64 where, u64 address, u64 length, u32 kind) {
    Results *results = block->launch->results;
    if (results->sites[SITE(where)].touches++ >= TOUCHES_PER_SITE || results->header.count == results->touch_capacity) {
        results->dropped_touches++;
        return;
    }
    Region region = region_of(block, address);
    Touch *touches = (Touch *)(results->sites + results->site_count);
    touches[results->header.count++] = (Touch){region.id, address - region.base, block->number,
                                               thread - block->threads, kind, length < 255 ? length : 255};
}

static void access(Thread *thread, Block *block, u64 where, u64 order, u64 address, u64 length, u32 flags,
                   const char *value) {
    Request *request = block->observed;
    if (is_own_stack(block, address) || !length) return;
    int shared = is_shared(block, address);
    if (!shared && address - request->region.base >= request->region.size) {
        request->region = global_region(block->launch, address);
        request->is_constant = traits_of(block->launch, request->region.base) & CONSTANT;
    }
    if (!shared && (!request->region.size || request->is_constant)) return;
    join_request(thread, block, where, order, shared ? SHARED : GLOBAL, address);
    request->kind = flags & KINDS;
    request->is_of_rows = request->in_rows[thread - block->threads];
    if (length > request->length) request->length = length;
    log_touch(thread, block, where, address, length, request->kind);
}

static void note(Thread *thread, Block *block, u64 where, u64 order, u32 what, u64 value) {
    u8 *muted = ((Request *)block->observed)->muted + (thread - block->threads);
    if (what == NOTE_BRANCH) {
        join_request(thread, block, where, order, BRANCH, value);
    } else if (what == NOTE_TOLD + __NBGPU_IN_ROWS) {
        ((Request *)block->observed)->in_rows[thread - block->threads] = value;
    } else if ((what == NOTE_FLOPS && !*muted) || what == NOTE_TOLD + __NBGPU_MATRIX_FLOPS) {
        Results *results = block->launch->results;
        results->sites[SITE(where)].flops += (u32)value;
        results->sites[SITE(where)].double_flops += value >> 32;
        results->sites[SITE(where)].tensor_flops += what == NOTE_FLOPS ? 0 : (u32)value;
        results->events++;
        ((Request *)block->observed)->steps[thread - block->threads] += (u32)value;
    } else if (what == NOTE_MARK || what == NOTE_UNMARK) {
        *muted = what == NOTE_MARK;
    }
}

static u64 begin(Block *block, u64 number) {
    Launch *launch = block->launch;
    Results *results = launch->results;
    if (results->events > results->budget) return NO_BLOCK;
    if (!block->observed && !(block->observed = take_memory(launch, sizeof(Request)))) return NO_BLOCK;
    ((Request *)block->observed)->round = ~0ull;
    return results->stride == 1 ? number : next_of_sample(launch, &results->next, results->stride);
}

static void end(Block *block) {
    Request *request = block->observed;
    Results *results = block->launch->results;
    finish_request(block);
    for (u64 thread = 0; thread < block->end - block->threads; ++thread) {
        results->idle_threads += !request->has_worked[thread];
        results->steps += request->steps[thread];
        if (request->steps[thread] > results->most_steps) results->most_steps = request->steps[thread];
        request->steps[thread] = request->has_worked[thread] = 0;
    }
    results->header.blocks++;
}

static void at_barrier(Block *block) {}
static void at_warp_operation(Block *block, Thread *warp, u64 group) {}

EXPORT const Observer nbgpu_observer = {access, note, begin, end, at_barrier, at_warp_operation};
