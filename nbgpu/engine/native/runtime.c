/* Runs a launch's blocks. A block runs in rounds: every thread that may go on gets a turn, in order,
 * which lasts until it next has to wait.
 *
 * A grid that is synced runs in phases. Each block has memory of its own, and is parked at the grid's barrier until
 * the next phase, in which any runner may take it up again. */

#include "engine.h"

#include "fibers.h"
#include "memory.h"
#include "reports.h"
#include "tallies.h"
#include "warps.h"

#include "children.h"
#include "groups.h"

enum { IDLE_POLLS_PER_STALL = 4096 };

static u64 barrier(Thread *thread, Block *block, u64 where, u32 vote) {
    thread->key = where;
    thread->operation = FOR_BLOCK;
    thread->value = vote != 0;
    thread->repeats = 0;
    return suspend(thread, block, AT_BARRIER);
}

/* Every thread has exited or is at a barrier. */
static void schedule_barrier(Block *block) {
    Thread **queue = block->queue, **end = queue;
    u64 votes = 0, are_apart = block->parted;
    for (Thread *thread = block->threads; thread < block->end; ++thread) {
        if (thread->state != AT_BARRIER) continue;
        *end++ = thread;
        votes += thread->value;
        are_apart |= !are_at_one_barrier(thread, queue[0]);
    }
    if (are_apart && !may_pass_barrier(block)) return;
    if (block->launch->observer && end > queue && !block->is_parked) block->launch->observer->at_barrier(block);
    if (end > queue && queue[0]->operation == FOR_GRID && (block->is_parked ^= 1)) return;
    for (Thread **item = queue; item < end; ++item) {
        (*item)->state = RUNNING;
        (*item)->value = votes | (u64)(end - queue) << 32;
    }
    block->cursor = end;
}

static void schedule_warps(Block *block) {
    u64 width = block->launch->warp_size, *held = block->held;
    for (Thread *warp = block->threads; warp < block->end; warp += width) {
        u64 left = block->end - warp;
        schedule_warp(block, warp, left < width ? left : width, held++);
    }
}

static void reset_threads(Block *block) {
    Thread *thread = block->threads;
    u32 lanes = block->launch->warp_size - 1, size[3];
    for (int axis = 0; axis < 3; ++axis)
        size[axis] = block->size[axis] - (block->index[axis] + 1 == block->grid[axis]) * block->missing[axis];
    for (u32 z = 0; z < size[2]; ++z)
        for (u32 y = 0; y < size[1]; ++y)
            for (u32 x = 0; x < size[0]; ++x, ++thread)
                *thread = (Thread){.index = {x, y, z}, .lane = (thread - block->threads) & lanes};
    block->end = thread;
    block->warp_waiters = block->tile_waiters = 0;
}

/* Until every thread has exited, or the block is parked. */
static void run_rounds(Block *block) {
    Launch *launch = block->launch;
    /* After a fault the rest of the block would only work on garbage, or wait for ever. */
    while (!block->faults) {
        if (block->idle_polls >= IDLE_POLLS_PER_STALL) {
            if (__atomic_load_n(&launch->control->fault_count, __ATOMIC_RELAXED)) return reset_threads(block);
            block->idle_polls = 0;
            launch->stalled(block->runner, ++block->stalls);
        }
        block->cursor = block->queue;
        if (block->tile_waiters) schedule_tiles(block);
        if (block->warp_waiters) schedule_warps(block);
        else if (block->cursor == block->queue) schedule_barrier(block);
        if (block->cursor == block->queue) break;
        block->rounds++;
        run_queue(block);
    }
    if (block->faults) reset_threads(block);
}

static void take_up(Block *block) {
    block->progress = &block->launch->control->progress[block->runner % WATCHED];
    block->progress->block = block->number + 1;
    block->progress->where = 0;
}

/* Or a strip of them, up to `end`. */
static void run_block(Block *block, u64 number, u64 end) {
    Launch *launch = block->launch;
    if (number == block->number + 1 && block->index[0] + 1 < block->grid[0]) {
        block->index[0]++; /* Dividing takes as long as a light block does. */
    } else {
        block->index[0] = number % block->grid[0];
        block->index[1] = number / block->grid[0] % block->grid[1];
        block->index[2] = number / block->grid[0] / block->grid[1];
    }
    block->number = number;
    block->strip = launch->takes_strips ? __builtin_elementwise_min(end - number, (u64)block->grid[0] - block->index[0]) : 1;
    if (block->missing[0] | block->missing[1] | block->missing[2]) reset_threads(block);
    take_up(block);
    block->idle_polls = block->stalls = block->faults = block->rounds = block->parted = 0;
    /* A GPU leaves anything here. NaN and -1 are the same on every run, and hard to overlook. */
    for (u64 slot = 0; slot < launch->slot_count; ++slot)
        if (block->slots[slot].size) __builtin_memset((void *)slot_address(block, slot), 0xff, block->slots[slot].size);

    if (launch->children) __builtin_memset(block->errors, 0, (block->end - block->threads) * sizeof *block->errors);

    char *stack = block->stacks;
    for (block->unstarted = block->threads; block->unstarted < block->end;) {
        start_fiber(block, stack);
        if (block->unstarted[-1].state != RUNNING) stack += launch->stack_size;
    }
    if (stack != block->stacks) {
        __builtin_memset(block->held, 0, sizeof block->held);
        run_rounds(block);
    } else if (block->faults) {
        reset_threads(block);
    }
}

static int run_observed(Block *block, u64 number) {
    const Observer *observer = block->launch->observer;
    block->end = block->threads + block->size[0] * block->size[1] * block->size[2]; /* The last may have had fewer. */
    if ((number = observer->begin(block, number)) == NO_BLOCK) return 0;
    run_block(block, number, number + 1);
    observer->end(block);
    return 1;
}

static void set_up(Launch *launch, u64 runner, Block *block, char *shared, char *stacks, u64 stacks_size) {
    const Observer *observer = launch->observer;
    block->services = (Services){
        .fail = fail, .barrier = barrier, .masked = masked_operation, .converged = converged_operation,
        .step = step, .poll = poll, .look_up = look_up, .enter_local = enter_local, .exit_local = exit_local,
        .print = print, .allocate = allocate, .release = release, .clock = read_clock,
        .tile_barrier = tile_barrier, .grid_barrier = grid_barrier, .launch_child = launch_child,
        .swap_error = swap_error, .label = observer ? observer->label : 0,
        .access = observer ? observer->access : 0, .note = observer ? observer->note : 0};
    for (int axis = 0; axis < 3; ++axis) {
        block->size[axis] = launch->block[axis];
        block->grid[axis] = launch->grid[axis];
        block->missing[axis] = launch->missing[axis];
    }
    block->dimensions = launch->dimensions;
    block->shared = shared;
    block->arguments = launch->arguments;
    block->symbols = launch->symbols;
    block->slots = launch->slots;
    block->launch = launch;
    block->runner = runner;
    block->observed = 0;
    block->is_parked = 0;
    block->stacks = stacks;
    block->stacks_size = stacks_size;
    block->number = NO_BLOCK - 1;
    reset_threads(block);
}

enum { PAGE = 4096, BLOCK_SIZE = (sizeof(Block) + PAGE - 1) / PAGE * PAGE };

static Block *resident(Launch *launch, u64 number) {
    return (Block *)(launch->residents + (number - launch->first_block) * launch->resident_size);
}

/* One phase of one block. */
static int run_resident(Launch *launch, u64 runner, u64 number, u64 stacks_size) {
    const Observer *observer = launch->observer;
    Block *block = resident(launch, number);
    if (launch->phase) {
        block->runner = runner;
        take_up(block);
        if (observer && observer->at_grid) observer->at_grid(block, 1);
        run_rounds(block);
    } else {
        char *shared = (char *)block + BLOCK_SIZE;
        set_up(launch, runner, block, shared, shared + launch->slot_count * launch->slot_stride, stacks_size);
        if (observer && observer->begin(block, number) == NO_BLOCK) return 0;
        run_block(block, number, number + 1);
    }
    if (observer && !block->is_parked) observer->end(block);
    else if (observer && observer->at_grid) observer->at_grid(block, 0);
    return 1;
}

static void take_blocks(Launch *launch, Block *block) {
    u64 total = launch->end_block, first;
    while ((first = __atomic_fetch_add(&launch->next_block, launch->chunk, __ATOMIC_RELAXED)) < total)
        for (u64 number = first, end = __builtin_elementwise_min(first + launch->chunk, total); number < end; ++number) {
            if (__atomic_load_n(&launch->control->stop, __ATOMIC_RELAXED)) return;
            if (launch->residents) {
                if (!run_resident(launch, block->runner, number, block->stacks_size)) return;
            } else if (!launch->observer) {
                run_block(block, number, end);
                number += block->strip - 1;
            } else if (!run_observed(block, number)) return;
        }
}

EXPORT u64 nbgpu_runner_size(void) { return BLOCK_SIZE; }

/* Takes blocks in order until none is left. Each operating-system thread calls this with its own memory. */
EXPORT void nbgpu_run(Launch *launch, u64 runner, Block *block, char *shared, char *stacks, u64 stacks_size) {
    set_up(launch, runner, block, shared, stacks, stacks_size);
    take_blocks(launch, block);
    launch->control->progress[runner % WATCHED].block = 0;
    hand_in_tallies(block);
}

/* After every runner has returned. Says whether the blocks are all parked, and so have another phase to run. */
EXPORT int nbgpu_next_phase(Launch *launch) {
    if (launch->control->fault_count || launch->control->stop) return 0;
    Block *waiting = 0;
    Fault fault = {.kind = FAULT_GRID_SKIPPED, .count = 1};
    for (u64 number = launch->end_block; number-- > launch->first_block;) {
        if (resident(launch, number)->is_parked) waiting = resident(launch, number);
        else fault.offset = number, fault.length++;
    }
    if (waiting && fault.length) {
        fault.where = waiting->queue[0]->key;
        record(waiting->queue[0], waiting, &fault);
    }
    launch->next_block = launch->first_block;
    launch->phase++;
    return !fault.length;
}
