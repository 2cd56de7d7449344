/* Faults and printed text, written where the notebook's process reads them. */

enum { LONGEST_STRING = 1 << 16 };

/* The length of a kernel's string, which may not run past the array that holds it. */
static u64 string_length(Thread *thread, Block *block, const char *text, u64 most) {
    Region region = find_region(thread, block, (u64)text);
    u64 offset = (u64)text - region.base, length = 0;
    while (offset < region.size && length < region.size - offset && length < most && text[length]) ++length;
    return length;
}

static char *append(char *to, const char *text, u64 length) {
    for (u64 i = 0; i < length; ++i) to[i] = text[i];
    to[length] = 0;
    return to + length + 1;
}

/* Keeps, for each place that fails, how often it did and the lowest thread of the lowest block. */
static void record(Thread *thread, Block *block, Fault *fault) {
    Control *control = block->launch->control;
    fault->block = block->number;
    fault->sequence = block->faults++;
    fault->thread = thread - block->threads;
    lock(block->launch);
    Fault *known = control->faults, *end = known + control->fault_count;
    while (known < end && (known->where != fault->where || known->kind != fault->kind || known->id != fault->id))
        ++known;
    if (known < end) {
        fault->count += known->count;
        if (fault->block < known->block) *known = *fault;
        else known->count = fault->count;
    } else if (control->fault_count < MOST_FAULTS) {
        *known = *fault;
        __atomic_store_n(&control->fault_count, control->fault_count + 1, __ATOMIC_RELEASE);
    }
    unlock(block->launch);
}

/* Adds what a fault only points to. */
static void complete(Thread *thread, Block *block, Fault *fault) {
    if (fault->kind == FAULT_ASSERT) {
        const char *condition = (const char *)fault->offset;
        append(fault->text, condition, string_length(thread, block, condition, sizeof fault->text - 1));
    }
    if (fault->id >= FIRST_ADDRESS_ID) fault->id = find_region(thread, block, fault->id).id;
}

static void fail(Thread *thread, Block *block, u64 where, u64 kind, i64 offset, u64 length, u64 size, u64 id) {
    const Observer *observer = block->launch->observer;
    if (observer && observer->at_fault) observer->at_fault(thread, block, kind);
    if (kind == FAULT_EXIT) thread->locals = 0, leave(block);
    Fault fault = {
        .kind = kind, .where = where, .count = 1, .offset = offset, .length = length, .size = size, .id = id};
    complete(thread, block, &fault);
    record(thread, block, &fault);
    leave(block);
}

static Fault divergence(Block *block, Thread *first, Thread *other) {
    Fault fault = {.kind = FAULT_BARRIER, .where = first->key, .offset = other->key, .size = other - block->threads};
    fault.thread = first - block->threads;
    for (Thread *thread = first; thread < block->end; ++thread) {
        fault.count += thread->state == AT_BARRIER && thread->key == first->key;
        fault.length += thread->state == AT_BARRIER && thread->key == other->key;
    }
    return fault;
}

static int are_at_one_barrier(Thread *one, Thread *other) {
    return !((one->key ^ other->key) << (64 - SITE_BITS)) && one->operation == other->operation;
}

/* Whether the threads that wait may go on; if not, the fault is recorded. A GPU counts the warps that arrive, and not
 * from where, so whole warps may each have a barrier of their own. That is taken to be meant unless some of them
 * then end while others still wait, as they do when a branch has one barrier too many. */
static int may_pass_barrier(Block *block) {
    u64 waiting = 0, width = block->launch->warp_size;
    Thread *first = 0, *leader = 0, *other = 0;
    int may_pass = 1;
    for (Thread *thread = block->threads; thread < block->end; ++thread) {
        if (thread->state != AT_BARRIER) continue;
        if (!waiting++) first = leader = thread;
        if ((thread - block->threads) / width != (leader - block->threads) / width) leader = thread;
        if (!other && !are_at_one_barrier(thread, first)) other = thread;
        if (!are_at_one_barrier(thread, leader) || thread->operation != first->operation) may_pass = 0;
    }
    if (other && !(may_pass && block->launch->warps_may_part && first->operation == FOR_BLOCK)) {
        block->parting = divergence(block, first, other);
    } else if (!waiting || waiting >= block->parted) {
        if (other && !block->parted) block->parted = waiting, block->parting = divergence(block, first, other);
        return 1;
    }
    record(block->threads + block->parting.thread, block, &block->parting);
    return 0;
}

/* A record is its size, its block, its turn in the block, the values, their kinds, the format, and a string for
 * each pointer. Records of one turn are shown in the order in which they come. */
static u32 print_in_turn(Thread *thread, Block *block, u64 turn, const char *format, const char *kinds, u64 count,
                         u64 *values) {
    Launch *launch = block->launch;
    Control *control = launch->control;
    if (__atomic_load_n(&control->dropped_prints, __ATOMIC_RELAXED)) {
        __atomic_fetch_add(&control->dropped_prints, 1, __ATOMIC_RELAXED);
        return count;
    }
    u64 lengths[count + 1], size = sizeof(PrintHeader) + count * sizeof(u64) + count + 1;
    size += 1 + (lengths[count] = string_length(thread, block, format, LONGEST_STRING));
    for (u64 i = 0; i < count; ++i)
        if (kinds[i] == 'p') size += 1 + (lengths[i] = string_length(thread, block, (char *)values[i], LONGEST_STRING));
    size = (size + 7) & ~7ull;

    lock(launch);
    if (control->printed_bytes + size > launch->print_capacity) {
        __atomic_fetch_add(&control->dropped_prints, 1, __ATOMIC_RELAXED);
    } else {
        PrintHeader *header = (PrintHeader *)(control->printed + control->printed_bytes);
        *header = (PrintHeader){size, launch->phase * launch->end_block + block->number, turn, count};
        u64 *words = (u64 *)(header + 1);
        for (u64 i = 0; i < count; ++i) *words++ = values[i];
        char *text = append(append((char *)words, kinds, count), format, lengths[count]);
        for (u64 i = 0; i < count; ++i)
            if (kinds[i] == 'p') text = append(text, (char *)values[i], lengths[i]);
        __atomic_store_n(&control->printed_bytes, control->printed_bytes + size, __ATOMIC_RELEASE);
    }
    unlock(launch);
    return count;
}

static u32 print(Thread *thread, Block *block, const char *format, const char *kinds, u64 count, u64 *values) {
    return print_in_turn(thread, block, 0, format, kinds, count, values);
}
