/* Reports faults as the threads lowering would.
 *
 * There a block runs in rounds, each thread up to its next barrier or warp operation, and stops after the first
 * round with a fault. Here a warp runs on to a barrier, so each lane's round is counted, and the block's faults are
 * held back until it is known which came first. */

static Fault describe(Team *team, u64 thread) {
    Block *block = team->block;
    Failure *failure = team->failures + thread;
    Fault fault = {.kind = failure->kind, .where = failure->where, .count = 1, .offset = failure->offset,
                   .length = failure->length, .size = failure->size, .id = failure->id};
    complete(block->threads + thread, block, &fault);
    return fault;
}

/* In case the block never ends, because other threads wait for the one that failed. */
static void announce(Team *team, u64 thread) {
    Block *block = team->block;
    Control *control = block->launch->control;
    Fault fault = describe(team, thread);
    fault.block = block->number;
    fault.thread = thread;
    lock(block->launch);
    if (!control->has_unsettled) control->unsettled = fault;
    __atomic_store_n(&control->has_unsettled, 1, __ATOMIC_RELEASE);
    unlock(block->launch);
}

static __attribute__((cold, noinline)) void note_failure(Team *team, u64 lane, Failure failure) {
    u64 thread = thread_in(team, team->first + lane);
    failure.round = team->ragged ? team->rounds[lane] : team->round;
    team->failures[thread] = failure;
    if (!team->failed++) {
        __builtin_memset(team->has_failed, 0, sizeof team->has_failed);
        team->earliest_failure = failure.round;
        announce(team, thread);
    }
    if (failure.round < team->earliest_failure) team->earliest_failure = failure.round;
    team->has_failed[thread] = 1;
    team->level = 0;
}

/* `varied` has a bit for each detail that is in a buffer, one for each lane. */
void lanes_fail(Team *team, u64 lanes, u64 offset, u64 length, u64 size, u64 id, u64 varied, u64 kind, u64 where) {
    EACH_LANE(lane, lanes) {
        u64 details[] = {offset, length, size, id};
        EACH_LANE(which, varied) details[which] = team->buffers[which][lane];
        note_failure(team, lane, (Failure){where, kind, details[0], details[1], details[2], details[3]});
    }
}

/* Only some lanes have come to a warp operation, or some thread has failed. Gives the lanes that go on. */
u64 lanes_meet(Team *team, u64 lanes, u64 in_lockstep) {
    if (!team->ragged) {
        for (int lane = 0; lane < MOST_LANES; ++lane) team->rounds[lane] = team->round - 1;
        team->lockstep_round = 0;
        team->ragged = 1;
        team->level = 0;
    }
    u64 round = in_lockstep ? team->lockstep_round : 0;
    EACH_LANE(lane, lanes) if (team->rounds[lane] > round) round = team->rounds[lane];
    ++round;
    EACH_LANE(lane, lanes) team->rounds[lane] = round;
    if (in_lockstep) team->lockstep_round = round;
    return team->failed && round > team->earliest_failure ? 0 : lanes;
}

/* More of a warp's lanes have come to another barrier. */
void lanes_displace(Team *team, u64 warp) {
    team->others[team->displaced++] = (Parked){warp, team->resume[warp], team->parked[warp]};
}

/* Every warp has had its turn, and either a thread has failed or they are, or have been, at different barriers.
 * Says whether they may go on. */
u64 lanes_settle(Team *team, const u64 *barriers, u64 width, u64 warps) {
    Block *block = team->block;
    u64 threads = block->end - block->threads;
    if (team->failed) {
        for (u64 thread = 0; thread < threads; ++thread) {
            if (!team->has_failed[thread] || team->failures[thread].round != team->earliest_failure) continue;
            Fault fault = describe(team, thread);
            record(block->threads + thread, block, &fault);
        }
        return 0;
    }
    for (u64 warp = 0; warp < warps; ++warp)
        if (team->parked[warp]) lanes_displace(team, warp);
    for (Parked *group = team->others; group < team->others + team->displaced; ++group)
        EACH_LANE(lane, group->lanes) {
            Thread *thread = block->threads + thread_in(team, group->warp * width + lane);
            thread->state = AT_BARRIER;
            thread->key = barriers[group->barrier];
            thread->operation = FOR_BLOCK;
        }
    u64 may_pass = may_pass_barrier(block);
    for (Thread *thread = block->threads; thread < block->end; ++thread) thread->state = RUNNING;
    team->displaced = 0;
    return may_pass;
}

/* One warp of the block at this place in a strip has failed. Each of a block's warps comes after its earlier ones. */
void lanes_settle_in_strip(Team *team, u64 place) {
    Block *block = team->block;
    block->number += place, block->index[0] += place;
    lanes_settle(team, 0, 0, 0);
    block->number -= place, block->index[0] -= place;
    team->failed = 0;
}
