/* The meter, which counts optimised code for a forecast. Its kernels take a step before each piece of straight code,
 * so a warp's lanes run a piece one after another, and what they do at one access makes a request. */

#include "requests.h"

enum { LINE_SHIFT = 7, NUMBER_SHIFT = 3, COMBINES = 1 << 2 /* in an access's flags, above its kind */ };

/* The first block and its neighbour along each axis show what blocks share. The rest are a sample of all others. */
enum { NEIGHBOURS = 4, STRATA = 2 };

/* A block's reads go through caches of 2, 8, 32 and 128 KiB, each of which drops its oldest sector. */
enum { CACHES = 4, SMALLEST_CACHE = 64, CACHE_STEP_SHIFT = 2 };

/* `of_longest` sums the runs by each block's longest warp. */
typedef struct { u64 runs[STRATA], lanes[STRATA], of_longest[STRATA], of_very_longest; } PieceCounts;

/* `misses` are in sectors, and the last of them are a block's first reads. */
typedef struct {
    u64 requests, sectors, lines, bytes, passes, misses[CACHES + 1];
    u64 shared_requests, shared_passes, constant_requests, constant_passes;
} AccessCounts;

/* Of the sectors of one array that are read, or of those that are written. */
typedef struct { u64 distinct, by_blocks[STRATA], bytes[STRATA], by_neighbour[NEIGHBOURS], in_common[NEIGHBOURS]; } Use;

/* The notebook's process fills in the plan. The counts of the accesses, for each stratum, follow the pieces. */
typedef struct {
    Header header;
    u64 piece_count, access_count, stride, budget, most_blocks, may_spin, neighbours[NEIGHBOURS];
    u64 next, begun, spent, longest, blocks[STRATA], misses[CACHES];
    u64 hottest[2]; /* the most atomics on a sector that one block has to itself, and on one that several share */
    Sectors arrays[MOST_ARRAYS];
    Use uses[MOST_ARRAYS][2];
    PieceCounts pieces[];
} Results;

/* `users` are the last blocks to read it and to write it, each plus one. */
typedef struct { u32 stamps[CACHES], users[2], atomics; u8 of_first[2], is_contended; } Sector;

typedef struct { u64 lanes, length, flags, addresses[64]; } Request;

/* Of the running block, and of the warp whose turn it is. */
typedef struct {
    u64 round, warp, piece, stratum, neighbour, pending_count, instructions[MOST_THREADS / 32];
    u32 *pending, *runs /* by warp and piece */;
    Request *requests;
} State;

static void read_through_caches(Results *results, AccessCounts *counts, Sector *sector, int is_first) {
    for (u32 cache = 0; cache < CACHES; ++cache) {
        u32 age = (u32)results->misses[cache] - sector->stamps[cache];
        if (!is_first && age < (u32)SMALLEST_CACHE << cache * CACHE_STEP_SHIFT) continue;
        sector->stamps[cache] = results->misses[cache]++;
        counts->misses[cache]++;
    }
    counts->misses[CACHES] += is_first;
}

static void touch(Block *block, AccessCounts *counts, u64 number, u32 kind, u64 atomics, u64 bytes) {
    State *state = block->observed;
    Results *results = block->launch->results;
    u64 place = array_of(block->launch, results->arrays, number, sizeof(Sector)), writes = kind != READ;
    if (place == MOST_ARRAYS) return;
    Sector *sector = record_of(block->launch, results->arrays + place, number, sizeof(Sector));
    Use *use = results->uses[place] + writes;
    u32 user = block->number + 1, last = sector->users[writes];
    use->bytes[state->stratum] += bytes;
    if (last != user) {
        sector->users[writes] = user;
        sector->of_first[writes] |= !block->number;
        use->distinct += !last;
        use->by_blocks[state->stratum]++;
        if (!state->stratum) use->by_neighbour[state->neighbour]++;
        if (!state->stratum) use->in_common[state->neighbour] += sector->of_first[writes];
    }
    if (kind == READ) read_through_caches(results, counts, sector, last != user);
    if (kind == UPDATE) {
        u64 *hottest = results->hottest + (sector->is_contended |= last && last != user);
        if ((sector->atomics += atomics) > *hottest) *hottest = sector->atomics;
    }
}

/* The most lanes at one address, which an atomic serves in turn. */
static u64 longest_queue(const u64 *addresses, u64 count, u64 flags) {
    if ((flags & KINDS) != UPDATE || (flags & COMBINES && addresses[0] == addresses[count - 1])) return 1;
    u64 longest = 1;
    for (u64 i = 1, run = 1; i < count; ++i)
        if ((run = addresses[i] == addresses[i - 1] ? run + 1 : 1) > longest) longest = run;
    return longest;
}

static void count_request(Block *block, Request *request, AccessCounts *counts) {
    u64 addresses[64], length = request->length, count = sorted_addresses(request->addresses, request->lanes, addresses);
    u64 passes = passes_of(addresses, count, length), queue = longest_queue(addresses, count, request->flags);
    request->lanes = 0;
    if (is_shared(block, addresses[0])) {
        counts->shared_requests++;
        counts->shared_passes += passes + queue - 1;
        return;
    }
    Region region = global_region(block->launch, addresses[0]);
    if (!region.size || traits_of(block->launch, region.base) & CONSTANT) {
        counts->constant_requests++;
        for (u64 i = 0; i < count; ++i) counts->constant_passes += !i || addresses[i] != addresses[i - 1];
        return;
    }
    u64 bytes = length;
    for (u64 i = 1; i < count; ++i) bytes += __builtin_elementwise_min(addresses[i] - addresses[i - 1], length);
    counts->requests++;
    counts->passes += passes;
    counts->bytes += bytes;
    EACH_UNIT(line, addresses, count, length, LINE_SHIFT) counts->lines++;
    EACH_UNIT(sector, addresses, count, length, SECTOR_SHIFT) {
        counts->sectors++;
        touch(block, counts, sector, request->flags & KINDS, queue, bytes);
        bytes = 0;
    }
}

static void finish_turn(Block *block) {
    State *state = block->observed;
    Results *results = block->launch->results;
    AccessCounts *counts = (AccessCounts *)(results->pieces + results->piece_count);
    for (u32 *number = state->pending; number < state->pending + state->pending_count; ++number)
        count_request(block, state->requests + *number, counts + *number * STRATA + state->stratum);
    state->pending_count = 0;
    state->piece = ~0ull;
}

static inline State *take_turn(Thread *thread, Block *block) {
    State *state = block->observed;
    u64 warp = (thread - block->threads) >> __builtin_ctzll(block->launch->warp_size);
    if (state->round != block->rounds || state->warp != warp) {
        finish_turn(block);
        state->round = block->rounds, state->warp = warp;
        /* Lanes that wait for a long loop must not lose patience, unless it may be waiting for them. */
        if (!((Results *)block->launch->results)->may_spin) block->held[warp] = 0;
    }
    return state;
}

static void access(Thread *thread, Block *block, u64 where, u64 order, u64 address, u64 length, u32 flags,
                   const char *value) {
    if (is_own_stack(block, address) || !length) return;
    State *state = take_turn(thread, block);
    Request *request = state->requests + (flags >> NUMBER_SHIFT);
    if (!request->lanes) {
        state->pending[state->pending_count++] = flags >> NUMBER_SHIFT;
        request->length = length, request->flags = flags;
    }
    request->lanes |= 1ull << thread->lane;
    request->addresses[thread->lane] = address;
}

/* The value has the piece's number, and in its upper half how many instructions that has. */
static void note(Thread *thread, Block *block, u64 where, u64 order, u32 what, u64 value) {
    State *state = take_turn(thread, block);
    Results *results = block->launch->results;
    PieceCounts *counts = results->pieces + (u32)value;
    counts->lanes[state->stratum]++;
    results->spent += state->stratum * (value >> 32);
    if (state->piece == (u32)value) return;
    state->piece = (u32)value;
    counts->runs[state->stratum]++;
    state->runs[state->warp * results->piece_count + (u32)value]++;
    state->instructions[state->warp] += value >> 32;
}

static u64 neighbour_of(const Results *results, u64 number) {
    u64 place = 0;
    while (place < NEIGHBOURS && results->neighbours[place] != number) ++place;
    return place;
}

/* The neighbours come first. An axis that has none gives NO_BLOCK. */
static u64 choose(Launch *launch, u64 number) {
    Results *results = launch->results;
    if (!results->stride) return number;
    while (results->begun < NEIGHBOURS)
        if ((number = results->neighbours[results->begun++]) != NO_BLOCK) return number;
    if (results->spent > results->budget || results->blocks[1] >= results->most_blocks) return NO_BLOCK;
    do number = next_of_sample(launch, &results->next, results->stride);
    while (neighbour_of(results, number) < NEIGHBOURS);
    return number;
}

static u64 begin(Block *block, u64 number) {
    Launch *launch = block->launch;
    Results *results = launch->results;
    State *state = block->observed;
    if (!state) {
        if (!(state = block->observed = take_memory(launch, sizeof(State)))) return NO_BLOCK;
        state->pending = take_memory(launch, (results->access_count + 1) * sizeof(u32));
        state->requests = take_memory(launch, (results->access_count + 1) * sizeof(Request));
        state->runs = take_memory(launch, MOST_THREADS / 32 * results->piece_count * sizeof(u32));
        if (results->header.exhausted) return NO_BLOCK;
    }
    if ((number = choose(launch, number)) == NO_BLOCK) return NO_BLOCK;
    state->round = ~0ull;
    state->neighbour = neighbour_of(results, number);
    state->stratum = state->neighbour == NEIGHBOURS;
    return number;
}

static void end(Block *block) {
    State *state = block->observed;
    Results *results = block->launch->results;
    finish_turn(block);
    u64 longest = 0, count = results->piece_count;
    for (u64 warp = 1; warp < MOST_THREADS / 32; ++warp)
        if (state->instructions[warp] > state->instructions[longest]) longest = warp;
    int is_very_longest = state->instructions[longest] > results->longest;
    if (is_very_longest) results->longest = state->instructions[longest];
    for (u64 piece = 0; piece < count; ++piece) {
        results->pieces[piece].of_longest[state->stratum] += state->runs[longest * count + piece];
        if (is_very_longest) results->pieces[piece].of_very_longest = state->runs[longest * count + piece];
    }
    __builtin_memset(state->runs, 0, MOST_THREADS / 32 * count * sizeof(u32));
    __builtin_memset(state->instructions, 0, sizeof state->instructions);
    results->blocks[state->stratum]++;
    results->header.blocks++;
}

static void at_barrier(Block *block) {}
static void at_warp_operation(Block *block, Thread *warp, u64 group) {}

EXPORT const Observer nbgpu_observer = {access, note, begin, end, at_barrier, at_warp_operation};
