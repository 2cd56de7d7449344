/* Finds the last write of one element, and then, in a second run, what that value was worked out from.
 *
 * In the first run each word of an array remembers the block that wrote it, which tells whether the writer's block can
 * run alone. In the second each byte has a label: a node that is a read of what the launch started with, or that joins
 * two others. */

#include "passes.h"

enum { CELL_SHIFT = 10, CELLS = 1 << CELL_SHIFT, BUCKETS = 1 << 18, LARGEST_ELEMENT = 256 };
enum { WRITTEN = 1 }; /* in place of a label, for a value that comes from no read */

/* A join has no length, and its two labels as its address. */
typedef struct { u64 address; u32 site; unsigned short length; u8 is_real : 1, is_rough : 1, is_seen : 1; } Node;
typedef struct { u64 address; u32 site, length, is_real, order; } Source;

typedef struct { u64 key; u32 next, cells[CELLS]; } Page;
typedef struct { u64 lowest, highest, nodes; Page *recent[16]; u32 buckets[BUCKETS]; } Shadow;

/* The notebook's process fills in the plan. */
typedef struct {
    Course course;
    u64 address, length; /* with a `slot` of shared memory, counted from one, from the start of that */
    u64 slot, block;     /* the block whose slot it is; for other memory, in the second run, the writer's */
    u64 most_writes, follows /* it is the second run */, grain /* the size of the smallest number in an array */;
    u64 capacity;
    u64 writes, writer_block, writer_thread, writer_where, is_dependent, is_rough, label, shared;
    u8 value[LARGEST_ELEMENT];
    Shadow *shadow;
    Source sources[];
} Results;

/* Of each block. `target` is the element's address, or zero. */
typedef struct { u64 passes, target, is_dependent; u32 brought[MOST_THREADS], taken[MOST_THREADS]; } State;

/* Null if it is not there, and not to be made or there is no room. */
static inline u32 *cell(Launch *launch, u64 number, int makes) {
    Shadow *shadow = ((Results *)launch->results)->shadow;
    u64 key = number >> CELL_SHIFT, hash = key * 0x9e3779b97f4a7c15 >> 40;
    Page **recent = shadow->recent + hash % 16;
    if (!*recent || (*recent)->key != key) {
        u32 *bucket = shadow->buckets + hash % BUCKETS, handle = *bucket;
        while (handle && ((Page *)at(launch, handle))->key != key) handle = ((Page *)at(launch, handle))->next;
        if (!handle) {
            if (!makes || !(handle = take(launch, sizeof(Page)))) return 0;
            ((Page *)at(launch, handle))->key = key;
            ((Page *)at(launch, handle))->next = *bucket;
            *bucket = handle;
        }
        *recent = at(launch, handle);
    }
    return (*recent)->cells + number % CELLS;
}

static inline u32 get(Launch *launch, u64 number) {
    u32 *place = cell(launch, number, 0);
    return place ? *place : 0;
}

static inline void set(Launch *launch, u64 number, u32 value) {
    u32 *place = cell(launch, number, value != 0);
    if (place) *place = value;
}

static u32 make(Launch *launch, Node node) {
    u32 handle = take(launch, sizeof node);
    if (handle) *(Node *)at(launch, handle) = node, ((Results *)launch->results)->shadow->nodes++;
    return handle;
}

static u32 join(Launch *launch, u32 one, u32 other) {
    return !one || one == other ? other : !other ? one : make(launch, (Node){one | (u64)other << 32});
}

/* The label of some bytes. */
static u32 gather(Block *block, u64 where, u64 address, u64 length, int is_real) {
    Launch *launch = block->launch;
    u32 label = 0, last = 0, is_own = is_own_stack(block, address);
    for (u64 end = address + length, start; address < end;) {
        u32 own = get(launch, start = address++);
        if (!own && !is_own) {
            while (address < end && !get(launch, address)) ++address;
            own = make(launch, (Node){start, SITE(where), address - start, is_real});
        }
        if (own > WRITTEN && own != last) label = join(launch, label, last = own);
    }
    return label;
}

static void copy(Block *block, u64 where, u64 to, u64 from, u64 length) {
    Launch *launch = block->launch;
    u64 grain = ((Results *)launch->results)->grain, is_backward = to > from && to - from < length;
    u32 label = 0, is_own = is_own_stack(block, from);
    for (u64 done = 0, piece = ~0ull; done < length; ++done) {
        u64 place = is_backward ? length - 1 - done : done, start = place / grain * grain;
        u32 own = get(launch, from + place);
        if (!own && !is_own && piece != start)
            label = make(launch, (Node){from + (piece = start), SITE(where), length - start < grain ? length - start : grain});
        set(launch, to + place, own ? own : is_own ? WRITTEN : label);
    }
}

/* In the first run. */
static void note_owner(Block *block, u64 address, u64 length, int writes) {
    Launch *launch = block->launch;
    Shadow *shadow = ((Results *)launch->results)->shadow;
    if (!writes && (address >= shadow->highest || address + length <= shadow->lowest)) return;
    if (is_own_stack(block, address) || is_shared(block, address) || address - (u64)block < sizeof(Block)) return;
    if (writes && (!shadow->highest || address < shadow->lowest)) shadow->lowest = address;
    if (writes && address + length > shadow->highest) shadow->highest = address + length;
    for (u64 word = address / 4; word <= (address + length - 1) / 4; ++word) {
        u32 owner = get(launch, word), own = block->number + 1;
        if (writes) set(launch, word, owner && owner != own && (address | length) % 4 ? ~0u : own);
        else ((State *)block->observed)->is_dependent |= owner && owner != own;
    }
}

static void note_write(Thread *thread, Block *block, u64 where, u64 address, u64 length) {
    Results *results = block->launch->results;
    State *state = block->observed;
    u64 target = state->target, size = results->length;
    if (!target || address >= target + size || address + length <= target || results->writes == results->most_writes) return;
    if (results->writes++ && results->writer_block != block->number && length < size) state->is_dependent = 1;
    results->writer_block = block->number, results->writer_thread = thread - block->threads, results->writer_where = where;
    __builtin_memcpy(results->value, (char *)target, size < LARGEST_ELEMENT ? size : LARGEST_ELEMENT);
    if (results->follows) results->label = gather(block, where, target, size, 0);
}

static u32 label(Thread *thread, Block *block, u64 where, u32 task, u64 first, u64 second, u32 given) {
    Launch *launch = block->launch;
    Results *results = launch->results;
    State *state = block->observed;
    if (task == LABEL_READ || task == LABEL_READ_REAL) {
        if (results->follows) return gather(block, where, first, second, task == LABEL_READ_REAL);
        note_owner(block, first, second, 0);
    } else if (task == LABEL_JOIN) {
        return join(launch, first, second);
    } else if (task == LABEL_WRITE && second) {
        if (!results->follows) note_owner(block, first, second, 1);
        else for (u64 place = 0; place < second; ++place) set(launch, first + place, given ? given : WRITTEN);
        note_write(thread, block, where, first, second);
    } else if (task == LABEL_COPY && given) {
        if (results->follows) copy(block, where, first, second, given);
        else note_owner(block, second, given, 0), note_owner(block, first, given, 1);
        note_write(thread, block, where, first, given);
    } else if (task == LABEL_BRING) {
        state->brought[thread - block->threads] = given;
    } else if (task == LABEL_TAKE) {
        state->brought[thread - block->threads] = 0;
        return state->taken[thread - block->threads];
    }
    return 0;
}

static void at_warp_operation(Block *block, Thread *warp, u64 group) {
    State *state = block->observed;
    u32 *brought = state->brought + (warp - block->threads), *taken = state->taken + (warp - block->threads), all = 0;
    u32 operation = warp[__builtin_ctzll(group)].operation;
    EACH_LANE(lane, operation == __NBGPU_SHUFFLE ? 0 : group) all = join(block->launch, all, brought[lane]);
    if (all && operation == __NBGPU_MATRIX) all = make(block->launch, (Node){all, .is_rough = 1});
    EACH_LANE(lane, group) {
        u32 source = warp[lane].source_lane & 63;
        taken[lane] = operation == __NBGPU_SHUFFLE && group >> source & 1 ? brought[source] : all;
    }
}

static void at_tile(Block *block, Thread *first, Thread *end) {
    State *state = block->observed;
    u64 start = first - block->threads, count = end - first;
    for (u64 rank = 0; rank < count; ++rank)
        state->taken[start + rank] = first[rank].source_lane < count ? state->brought[start + first[rank].source_lane] : 0;
}

static void at_barrier(Block *block) {
    State *state = block->observed;
    u32 all = 0, count = ((Results *)block->launch->results)->follows ? block->end - block->threads : 0;
    for (u32 thread = 0; thread < count; ++thread) all = join(block->launch, all, state->brought[thread]);
    for (u32 thread = 0; thread < count; ++thread) state->taken[thread] = all;
}

static void note(Thread *thread, Block *block, u64 where, u64 order, u32 what, u64 value) {
    if (what == NOTE_PASS && count_pass(thread, block, where, &((State *)block->observed)->passes)) end_launch(block->launch);
}

static u64 begin(Block *block, u64 number) {
    Launch *launch = block->launch;
    Results *results = launch->results;
    if (!count_block(block, number)) return NO_BLOCK;
    if (!results->shadow && !(results->shadow = take_memory(launch, sizeof(Shadow)))) return NO_BLOCK;
    if (!block->observed && !(block->observed = take_memory(launch, sizeof(State)))) return NO_BLOCK;
    State *state = block->observed;
    *state = (State){.target = results->slot ? 0 : results->address};
    for (u64 slot = 0; slot < launch->slot_count; ++slot) {
        u64 start = slot_address(block, slot), size = block->slots[slot].size;
        if (size && number == results->block && slot + 1 == results->slot) state->target = start + results->address;
        for (u64 place = 0; results->follows && place < size; ++place) set(launch, start + place, 0);
    }
    if (number == results->block) results->shared = (u64)block->shared;
    return number;
}

/* Lists the reads that the element's label leads to. */
static void collect(Launch *launch) {
    Results *results = launch->results;
    u32 *stack = take_memory(launch, (results->shadow->nodes + 2) * sizeof *stack), *top = stack;
    if (stack && results->label) *top++ = results->label;
    while (top > stack) {
        u32 handle = *--top;
        Node *node = at(launch, handle);
        if (node->is_seen) continue;
        node->is_seen = 1;
        results->is_rough |= node->is_rough;
        if (!node->length) {
            *top++ = node->address;
            if (node->address >> 32) *top++ = node->address >> 32;
        } else if (results->course.header.count++ < results->capacity) {
            results->sources[results->course.header.count - 1] = (Source){node->address, node->site, node->length, node->is_real, handle};
        }
    }
}

static void end(Block *block) {
    Results *results = block->launch->results;
    results->course.header.blocks++;
    if (block->number == results->writer_block) results->is_dependent = ((State *)block->observed)->is_dependent;
    if (block->number != results->block) return;
    if (results->follows && !results->course.header.exhausted) collect(block->launch);
    end_launch(block->launch);
}

EXPORT const Observer nbgpu_observer = {0, note, begin, end, at_barrier, at_warp_operation, at_tile, .label = label};
