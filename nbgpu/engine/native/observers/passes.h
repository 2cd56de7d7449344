/* What lets the tracer and the search for an origin end a kernel that would not end by itself. Their kernels tell of
 * each pass of every loop. */
#pragma once

#include "observer.h"

enum { MOST_PASSES = 1 << 28 }; /* of the threads of one block together */

/* Starts their results. `work` counts threads and passes; the notebook's process sets its limit. */
typedef struct {
    Header header;
    u64 most_work, work, is_over;
    u64 gave_up, block, thread, where; /* at a limit, and who was running then */
} Course;

/* No more blocks start, and each thread ends at its next pass. */
static void end_launch(Launch *launch) {
    ((Course *)launch->results)->is_over = 1;
    launch->control->stop = 1;
}

static void end_thread(Thread *thread, Block *block) {
    block->faults++; /* so that no thread which waits goes on */
    ((void (*)(Thread *, Block *, u64, u64, i64, u64, u64, u64))block->services.fail)(thread, block, 0, FAULT_EXIT, 0, 0, 0, 0);
}

/* Says whether this pass is one too many. */
static inline int count_pass(Thread *thread, Block *block, u64 where, u64 *passes) {
    Course *course = block->launch->results;
    if (course->is_over || course->header.exhausted) end_thread(thread, block);
    if (++*passes <= MOST_PASSES && ++course->work <= course->most_work) return 0;
    course->gave_up = 1, course->block = block->number, course->thread = thread - block->threads, course->where = where;
    return 1;
}

/* Says whether the block may start. */
static int count_block(Block *block, u64 number) {
    Course *course = block->launch->results;
    course->work += block->end - block->threads;
    if (!course->is_over && course->work > course->most_work) course->gave_up = 1, course->block = number;
    return !course->is_over && !course->gave_up;
}
