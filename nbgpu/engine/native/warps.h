/* Decides which waiting lanes of a warp go on, and does their warp operations.
 *
 * Lanes at a masked operation wait for the lanes in their mask. All others follow lockstep: those earliest
 * in the program go first, so lanes that took different branches meet again where the branches join. */

#include "../../frontends/include/warp_operations.h"
#include "matrices.h"

enum {
    SPIN_REPEATS = 8,  /* polls with no news after which a lane is taken to be waiting for another */
    IDLE_ATOMICS = 32, /* before a thread gives way: any loop may repeat an atomic by chance */
    PATIENCE = 1 << 16 /* rounds after which lanes stop waiting for ones that may be waiting for them */
};

static u64 combine(u32 operation, u64 a, u64 b) {
    switch (operation) {
    case __NBGPU_ADD: return a + b;
    case __NBGPU_MIN: return (i64)b < (i64)a ? b : a;
    case __NBGPU_MAX: return (i64)b > (i64)a ? b : a;
    case __NBGPU_AND: return a & b;
    case __NBGPU_XOR: return a ^ b;
    default: return a | b;
    }
}

/* Each lane brings the address of its words, where the results go too, and learns which lanes came. */
static void exchange_matrices(Thread *warp, u64 group) {
    u32 words[MATRIX_OPERANDS][MATRIX_LANES], results[MATRIX_RESULTS][MATRIX_LANES], operation = warp->source_lane;
    if (group == 0xffffffff && operation != __NBGPU_MEET) {
        u32 count = (operation & 255) == __NBGPU_PRODUCT ? MATRIX_OPERANDS : MATRIX_RESULTS;
        EACH_LANE(lane, group) for (u32 i = 0; i < count; ++i) words[i][lane] = ((u32 *)warp[lane].value)[i];
        operate_on_matrices(*results, *words, operation);
        EACH_LANE(lane, group) for (u32 i = 0; i < MATRIX_RESULTS; ++i) ((u32 *)warp[lane].value)[i] = results[i][lane];
    }
    EACH_LANE(lane, group) warp[lane].value = group;
}

/* A shuffle from a lane that is not taking part gives zero, as it does in practice on both vendors' cards. */
static void exchange(Block *block, Thread *warp, u64 group) {
    if (block->launch->observer) block->launch->observer->at_warp_operation(block, warp, group);
    u64 values[64], first = __builtin_ctzll(group), result = 0;
    u32 operation = warp[first].operation;
    if (operation == __NBGPU_MATRIX) return exchange_matrices(warp, group);
    EACH_LANE(lane, group) values[lane] = warp[lane].value;
    if (operation == __NBGPU_SHUFFLE) {
        EACH_LANE(lane, group) {
            u32 source = warp[lane].source_lane & 63;
            warp[lane].value = group >> source & 1 ? values[source] : 0;
        }
    } else if (operation == __NBGPU_MATCH) {
        EACH_LANE(lane, group) {
            warp[lane].value = 0;
            EACH_LANE(other, group) warp[lane].value |= (u64)(values[other] == values[lane]) << other;
        }
    } else {
        EACH_LANE(lane, group) {
            u64 value = operation == __NBGPU_BALLOT ? (u64)(values[lane] != 0) << lane : values[lane];
            result = lane == first ? value : combine(operation, result, value);
        }
        EACH_LANE(lane, group) warp[lane].value = result;
    }
}

/* The lanes that wait for the same thing as `model`. */
static u64 alike(Thread *warp, u64 lanes, Thread *model) {
    u64 group = 0;
    EACH_LANE(lane, lanes) {
        Thread *other = warp + lane;
        int same = model->state == AT_MASKED ? other->key == model->key : other->order == model->order;
        group |= (u64)(same && other->state == model->state && other->operation == model->operation) << lane;
    }
    return group;
}

static u64 earliest(Thread *warp, u64 lanes) {
    Thread *first = warp + __builtin_ctzll(lanes);
    EACH_LANE(lane, lanes) if (warp[lane].order < first->order) first = warp + lane;
    return alike(warp, lanes, first);
}

static int all_spinning(Block *block, Thread *warp, u64 group) {
    EACH_LANE(lane, group) if (warp[lane].repeats < SPIN_REPEATS || warp[lane].repeats_block != block->number) return 0;
    return 1;
}

static u64 choose_in_lockstep(Block *block, Thread *warp, u64 waiting, u64 *held) {
    u64 chosen = 0;
    int impatient = ++*held > PATIENCE, spinning = 1;
    while (waiting && (spinning || impatient)) {
        u64 group = earliest(warp, waiting);
        int collective = warp[__builtin_ctzll(group)].state == AT_CONVERGED;
        /* Going on without some lanes changes a warp operation's result, so that is the last resort. */
        if (chosen && collective && !(spinning && impatient)) break;
        spinning = spinning && all_spinning(block, warp, group);
        if (collective) exchange(block, warp, group);
        chosen |= group;
        waiting &= ~group;
    }
    if (!waiting || (impatient && *held > 2 * PATIENCE)) *held = 0;
    return chosen;
}

/* Adds to the queue the lanes of one warp that may go on. */
static void schedule_warp(Block *block, Thread *warp, u64 lanes, u64 *held) {
    u64 alive = 0, masked = 0, lockstep = 0, chosen = 0;
    for (u64 lane = 0; lane < lanes; ++lane) {
        u32 state = warp[lane].state;
        alive |= (u64)(state != RUNNING) << lane;
        masked |= (u64)(state == AT_MASKED) << lane;
        lockstep |= (u64)(state > AT_MASKED) << lane;
    }
    for (u64 rest = masked; rest;) {
        Thread *first = warp + __builtin_ctzll(rest);
        u64 group = alike(warp, rest, first);
        rest &= ~group;
        if (first->key & alive & ~group) continue;
        exchange(block, warp, group);
        chosen |= group;
    }
    if (lockstep && (!chosen || ++*held > PATIENCE)) chosen |= choose_in_lockstep(block, warp, lockstep, held);
    /* The mask names lanes that can never come. A GPU goes on with those that did. */
    if (masked && !chosen) exchange(block, warp, chosen = earliest(warp, masked));
    EACH_LANE(lane, chosen) {
        warp[lane].state = RUNNING;
        *block->cursor++ = warp + lane;
    }
    block->warp_waiters -= __builtin_popcountll(chosen);
}

static u64 wait_in_warp(Thread *thread, Block *block, u64 order, u32 state, u32 operation) {
    thread->order = order;
    thread->operation = operation;
    block->warp_waiters++;
    return suspend(thread, block, state);
}

static u64 masked_operation(Thread *thread, Block *block, u64 order, u32 operation, u64 mask, u64 value, u32 lane) {
    thread->key = mask;
    thread->value = value;
    thread->source_lane = lane;
    return wait_in_warp(thread, block, order, AT_MASKED, operation);
}

static u64 converged_operation(Thread *thread, Block *block, u64 order, u32 operation, u64 value, u32 lane) {
    thread->value = value;
    thread->source_lane = lane;
    return wait_in_warp(thread, block, order, AT_CONVERGED, operation);
}

static void step(Thread *thread, Block *block, u64 order, u32 after_store) {
    if (after_store) thread->repeats = 0;
    wait_in_warp(thread, block, order, AT_STEP, 0);
}

/* Notes what a thread saw in memory. Seeing the same again and again means that it is waiting. */
static void poll(Thread *thread, Block *block, u64 order, u64 address, u64 value, u32 yield) {
    u64 seen = ((order + (block->number << 20)) * 0x9e3779b97f4a7c15 ^ address) * 0xff51afd7ed558ccd ^ value;
    int repeated = 0;
    for (int i = 0; i < POLLS_REMEMBERED; ++i) repeated |= thread->polls[i] == seen;
    if (thread->repeats_block != block->number) thread->idle_atomics = 0;
    thread->repeats_block = block->number;
    if (!repeated) {
        for (int i = POLLS_REMEMBERED - 1; i > 0; --i) thread->polls[i] = thread->polls[i - 1];
        thread->polls[0] = seen;
        thread->repeats = block->idle_polls = block->stalls = 0;
        return;
    }
    thread->repeats += thread->repeats < SPIN_REPEATS;
    block->idle_polls++;
    if (yield && thread->idle_atomics < IDLE_ATOMICS) thread->idle_atomics++;
    else if (yield) step(thread, block, order, 0);
}
