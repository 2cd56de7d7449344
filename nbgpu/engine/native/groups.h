/* Barriers for more threads than a warp and other than a block: a tile of several warps, and the whole grid.
 *
 * A thread waits at either as it does at its block's barrier, and its `operation` tells which. */

static u64 tile_barrier(Thread *thread, Block *block, u64 where, u32 size, u64 value, u32 rank) {
    thread->key = where;
    thread->operation = size;
    thread->value = value;
    thread->source_lane = rank;
    thread->repeats = 0;
    block->tile_waiters++;
    return suspend(thread, block, AT_BARRIER);
}

static void grid_barrier(Thread *thread, Block *block, u64 where) {
    if (!block->launch->residents) fail(thread, block, where, FAULT_PLAIN_LAUNCH, 0, 0, 0, 0);
    thread->key = where;
    thread->operation = FOR_GRID;
    thread->repeats = 0;
    suspend(thread, block, AT_BARRIER);
}

static int is_complete(Thread *first, Thread *end, u32 size) {
    for (Thread *thread = first; thread < end; ++thread)
        if (thread->state != RUNNING && (thread->state != AT_BARRIER || thread->operation != size)) return 0;
    return 1;
}

/* As in a warp, reading a thread that is not there gives zero. */
static void release_tile(Block *block, Thread *first, Thread *end) {
    const Observer *observer = block->launch->observer;
    if (observer && observer->at_tile) observer->at_tile(block, first, end);
    u64 count = end - first, values[count];
    for (u64 rank = 0; rank < count; ++rank) values[rank] = first[rank].state == AT_BARRIER ? first[rank].value : 0;
    for (Thread *thread = first; thread < end; ++thread) {
        if (thread->state != AT_BARRIER) continue;
        thread->value = thread->source_lane < count ? values[thread->source_lane] : 0;
        thread->state = RUNNING;
        *block->cursor++ = thread;
        block->tile_waiters--;
    }
}

/* Adds to the queue each tile whose threads have all arrived or exited. */
static void schedule_tiles(Block *block) {
    for (Thread *thread = block->threads; thread < block->end;) {
        u32 size = thread->operation;
        if (thread->state != AT_BARRIER || size <= FOR_GRID) {
            ++thread;
            continue;
        }
        Thread *first = block->threads + ((thread - block->threads) & -(u64)size);
        Thread *end = block->end - first < size ? block->end : first + size;
        /* A smaller tile that was just released looks as if it had exited. */
        int is_fresh = block->cursor == block->queue || block->cursor[-1] < first;
        if (is_fresh && is_complete(first, end, size)) release_tile(block, first, end);
        u64 width = block->launch->warp_size;
        thread = block->threads + ((thread - block->threads) & -width) + width;
    }
}
