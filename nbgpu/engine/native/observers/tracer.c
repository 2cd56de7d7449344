/* The tracer. It logs what a few neighbouring threads of one block do, and ends the launch when they are done. */

#include "passes.h"

enum { LARGEST_VARIABLE = 256, MOST_CONSTANTS = 4096, PASSES_IN_A_TURN = 1 << 17 };
enum {
    EVENT_ENTER, EVENT_LEAVE, EVENT_LINE, EVENT_PASS, EVENT_VALUE, EVENT_READ, EVENT_WRITE, EVENT_BARRIER, EVENT_CONSTANT,
    /* A thread's last is one of these: it ended, faulted, took too many steps or bytes, or was left waiting. */
    EVENT_END, EVENT_FAULT, EVENT_STEPS, EVENT_BYTES, EVENT_CUT
};

/* `number` is from the Script, or an access's site, or a constant's array. `data` is where its bytes lie in the results.
 * `clock` counts the writes of the whole block before it. */
typedef struct { u64 address; u32 data, length, number, clock; unsigned short thread, detail; u8 kind; } Event;

typedef struct { u64 address; u32 number, size, is_set; char seen[LARGEST_VARIABLE]; } Variable;

/* One call of one of the user's functions. `loop` is the last whose top this step has come by. */
typedef struct Frame {
    struct Frame *outer, *spare;
    u32 capacity, count, point, line, loop;
    Variable variables[];
} Frame;

typedef struct { Frame base, *frame; u64 steps, bytes, is_done; } Watched;

/* The notebook's process fills in the plan. Events grow up from here, and their bytes down from the end. */
typedef struct {
    Course course;
    u64 size, block, first, count; /* of the results, and the threads to watch */
    u64 most_steps;                /* with none, only the variables that a thread ends with are logged */
    u64 most_bytes, write_bytes;   /* of the log: for each of them, and for the writes of all other threads */
    u64 data_used, clock, lost_from /* one more than the clock of the first write that did not fit */;
    u64 reads_changing, reads_signals; /* the block reads an array that a kernel can write; with an atomic or the like */
    u64 sees_changing;                 /* a watched thread may have seen such a value */
    u64 running, shared;
    Watched *watched;
    Event events[];
} Results;

/* Of each block. */
typedef struct { u64 passes, writes_logged; Region region; u64 is_changing; u32 turns[MOST_THREADS]; } State;

static inline Watched *watched_of(Thread *thread, Block *block) {
    Results *results = block->launch->results;
    u64 place = thread - block->threads - results->first;
    return block->number == results->block && place < results->count && !results->watched[place].is_done
        ? results->watched + place : 0;
}

static u64 put(Results *results, u64 thread, u32 kind, u32 number, u32 detail, u64 address, u64 length) {
    results->data_used += length;
    u32 data = results->size - results->data_used;
    __builtin_memcpy((char *)results + data, (char *)address, length);
    u64 *count = &results->course.header.count;
    results->events[*count] = (Event){address, data, length, number, results->clock, thread, detail, kind};
    __atomic_store_n(count, *count + 1, __ATOMIC_RELEASE); /* The log is read after a timeout too. */
    return sizeof(Event) + length;
}

static void finish(Results *results, Watched *watched, u32 how) {
    put(results, results->first + (watched - results->watched), how, 0, 0, 0, 0);
    watched->is_done = 1;
    results->running--;
}

static void note_event(Results *results, Watched *watched, u32 kind, u32 number, u32 detail, u64 address, u64 length) {
    if (watched->is_done) return;
    if (watched->bytes + length + 2 * sizeof(Event) > results->most_bytes) return finish(results, watched, EVENT_BYTES);
    watched->bytes += put(results, results->first + (watched - results->watched), kind, number, detail, address, length);
}

/* Logs the variables that have been set or changed since the last time. */
static void note_variables(Results *results, Watched *watched) {
    for (u32 slot = 0; slot < watched->frame->count; ++slot) {
        Variable *variable = watched->frame->variables + slot;
        char *now = (char *)variable->address;
        if (!now || (!variable->is_set && !__builtin_memcmp(now, variable->seen, variable->size))) continue;
        __builtin_memcpy(variable->seen, now, variable->size);
        variable->is_set = 0;
        note_event(results, watched, EVENT_VALUE, variable->number, slot, variable->address, variable->size);
    }
}

static void stop(Results *results, Watched *watched, u32 how) {
    if (!results->most_steps && watched->frame->line) {
        note_event(results, watched, EVENT_ENTER, 0, 0, 0, 0);
        note_event(results, watched, EVENT_LINE, watched->frame->point, 0, 0, 0);
    }
    note_variables(results, watched);
    if (!watched->is_done) finish(results, watched, how);
}

/* While the stacks of the threads that wait are still good. */
static void stop_all(Launch *launch) {
    Results *results = launch->results;
    for (u64 place = 0; results->watched && place < results->count; ++place)
        if (!results->watched[place].is_done) stop(results, results->watched + place, EVENT_CUT);
    end_launch(launch);
}

static void enter(Launch *launch, Watched *watched, u32 count) {
    Frame *outer = watched->frame, *frame = outer->spare;
    if (!frame || frame->capacity < count) {
        if (!(frame = take_memory(launch, sizeof(Frame) + count * sizeof(Variable))))
            return finish(launch->results, watched, EVENT_BYTES);
        *frame = (Frame){.outer = outer, .spare = outer->spare ? outer->spare->spare : 0, .capacity = count};
    }
    frame->outer = outer, frame->count = count, frame->line = frame->loop = 0;
    for (u32 slot = 0; slot < count; ++slot) frame->variables[slot].address = 0;
    watched->frame = outer->spare = frame;
}

static void start_step(Results *results, Watched *watched) {
    watched->frame->loop = 0;
    if (!results->most_steps) return;
    if (watched->steps++ == results->most_steps) return stop(results, watched, EVENT_STEPS);
    note_variables(results, watched);
    note_event(results, watched, EVENT_LINE, watched->frame->point, 0, 0, 0);
}

#define FIELD(value, place) ((u32)((value) >> (place) * NOTE_FIELD_BITS) & ((1u << NOTE_FIELD_BITS) - 1))

static void follow(Launch *launch, Watched *watched, u32 what, u64 value) {
    Results *results = launch->results;
    Frame *frame = watched->frame;
    u32 number = FIELD(value, 0);
    if (what == NOTE_LINE) {
        u32 is_new = frame->line != FIELD(value, 1);
        frame->point = number, frame->line = FIELD(value, 1);
        if (is_new) start_step(results, watched);
    } else if (what == NOTE_PASS && number) {
        if (number <= frame->loop) start_step(results, watched); /* A loop on one line takes a step for each pass. */
        frame->loop = number;
        for (u32 slot = FIELD(value, 1); slot < FIELD(value, 2); ++slot) frame->variables[slot].address = 0;
        if (results->most_steps) note_event(results, watched, EVENT_PASS, number - 1, 0, 0, 0);
    } else if (what == NOTE_ENTER) {
        if (results->most_steps) note_variables(results, watched), note_event(results, watched, EVENT_ENTER, number, 0, 0, 0);
        if (!watched->is_done) enter(launch, watched, FIELD(value, 1));
    } else if (what == NOTE_RETURN) {
        if (results->most_steps) note_variables(results, watched), note_event(results, watched, EVENT_LEAVE, 0, 0, 0, 0);
        watched->frame = frame->outer;
    } else if (what == NOTE_END) {
        finish(results, watched, EVENT_END);
    }
}

static void note(Thread *thread, Block *block, u64 where, u64 order, u32 what, u64 value) {
    Results *results = block->launch->results;
    Watched *watched = watched_of(thread, block);
    if (watched) follow(block->launch, watched, what, value);
    if (watched && !results->running && !results->write_bytes) end_launch(block->launch);
    if (what == NOTE_ENTER && results->course.is_over) end_thread(thread, block);
    if (what != NOTE_PASS) return;
    State *state = block->observed;
    if (count_pass(thread, block, where, &state->passes)) stop_all(block->launch);
    /* One that never ends must not keep the watched ones from starting. */
    if (!watched && !(++state->turns[thread - block->threads] % PASSES_IN_A_TURN) && results->running) {
        ((void (*)(Thread *, Block *, u64, u32))block->services.step)(thread, block, order, 0);
    } else if (!watched && results->watched && !results->running && state->turns[thread - block->threads] >= PASSES_IN_A_TURN) {
        results->lost_from = results->lost_from ? results->lost_from : results->clock + 1;
        end_launch(block->launch);
    }
}

static void note_read(Block *block, Watched *watched, u64 address, u32 flags) {
    Results *results = block->launch->results;
    State *state = block->observed;
    if (is_shared(block, address)) {
        results->sees_changing |= watched && results->reads_changing;
        return;
    }
    if (address - state->region.base >= state->region.size) {
        state->region = global_region(block->launch, address);
        state->is_changing = state->region.size && !(traits_of(block->launch, state->region.base) & READ_ONLY);
    }
    results->reads_changing |= state->is_changing;
    results->reads_signals |= state->is_changing && flags & (ATOMIC | VOLATILE);
    results->sees_changing |= watched && state->is_changing;
}

/* A read comes before its instruction, and a write after. With FRESH, a variable has been set. */
static void access(Thread *thread, Block *block, u64 where, u64 order, u64 address, u64 length, u32 flags,
                   const char *value) {
    Results *results = block->launch->results;
    if (block->number != results->block || !length || results->course.is_over) return;
    Watched *watched = watched_of(thread, block);
    u32 kind = flags & KINDS, is_own = is_own_stack(block, address), is_real = (flags & REAL) != 0;
    if (kind == FRESH) {
        if (!watched) return;
        Variable *variable = watched->frame->variables + FIELD(length, 1);
        variable->address = address, variable->number = FIELD(length, 2), variable->is_set = 1;
        variable->size = FIELD(length, 0) <= LARGEST_VARIABLE ? FIELD(length, 0) : 0;
        return;
    }
    if (kind == READ && !is_own) note_read(block, watched, address, flags);
    if (watched && results->most_steps) {
        note_variables(results, watched);
        note_event(results, watched, kind == READ ? EVENT_READ : EVENT_WRITE, SITE(where), is_real, address, length);
    }
    if (kind == READ || is_own) return;
    State *state = block->observed;
    if ((!watched || watched->is_done || !results->most_steps) && !results->lost_from) {
        state->writes_logged += sizeof(Event) + length;
        if (state->writes_logged > results->write_bytes) results->lost_from = results->clock + 1;
        else put(results, thread - block->threads, EVENT_WRITE, SITE(where), is_real, address, length);
    }
    results->clock++;
}

static u64 begin(Block *block, u64 number) {
    Launch *launch = block->launch;
    Results *results = launch->results;
    if (!count_block(block, number)) return NO_BLOCK;
    if (!block->observed && !(block->observed = take_memory(launch, sizeof(State)))) return NO_BLOCK;
    __builtin_memset(block->observed, 0, sizeof(State));
    if (number != results->block) return number;
    if (!(results->watched = take_memory(launch, results->count * sizeof(Watched)))) return NO_BLOCK;
    for (Watched *watched = results->watched; watched < results->watched + results->count; ++watched)
        watched->frame = &watched->base;
    results->running = results->count;
    results->shared = (u64)block->shared;
    for (Region *constant = launch->constants; constant->base && constant < launch->constants + MOST_CONSTANTS; ++constant)
        results->events[results->course.header.count++] =
            (Event){constant->base, .length = constant->size, .number = constant->id, .kind = EVENT_CONSTANT};
    return number;
}

static void end(Block *block) {
    Results *results = block->launch->results;
    results->course.header.blocks++;
    if (block->number == results->block) stop_all(block->launch);
}

static void at_tile(Block *block, Thread *first, Thread *end) {
    Results *results = block->launch->results;
    for (Thread *thread = first; thread < end && block->number == results->block && results->most_steps; ++thread) {
        Watched *watched = watched_of(thread, block);
        if (watched && thread->state == AT_BARRIER) note_event(results, watched, EVENT_BARRIER, 0, 0, 0, 0);
    }
}

static void at_barrier(Block *block) { at_tile(block, block->threads, block->end); }

static void at_warp_operation(Block *block, Thread *warp, u64 group) {
    Results *results = block->launch->results;
    EACH_LANE(lane, group) results->sees_changing |= results->reads_changing && watched_of(warp + lane, block);
}

static void at_fault(Thread *thread, Block *block, u64 kind) {
    Watched *watched = watched_of(thread, block);
    if (watched) stop(block->launch->results, watched, kind == FAULT_EXIT ? EVENT_END : EVENT_FAULT);
}

EXPORT const Observer nbgpu_observer = {
    access, note, begin, end, at_barrier, at_warp_operation, at_tile, .at_fault = at_fault};
