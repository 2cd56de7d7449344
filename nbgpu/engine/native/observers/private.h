/* A thread's own variables: a bit for each byte of the stacks, set while it is in an array that nothing has written. */
#pragma once

#include "checker.h"

static void mark_stack(Block *block, u64 address, u64 length, int is_unwritten) {
    Watch *watch = watch_of(block);
    if (!watch->unwritten && is_unwritten) watch->unwritten = take_memory(block->launch, block->stacks_size / 8 + 1);
    u64 byte = address - (u64)block->stacks, end = byte + length < block->stacks_size ? byte + length : block->stacks_size;
    while (watch->unwritten && byte < end) {
        u64 count = byte % 8 || end - byte < 8 ? 1 : (end - byte) / 8 * 8;
        u8 *bits = watch->unwritten + byte / 8;
        if (count > 1) __builtin_memset(bits, is_unwritten ? 0xff : 0, count / 8);
        else *bits = (*bits & ~(1 << byte % 8)) | is_unwritten << byte % 8;
        byte += count;
    }
}

static int is_all_unwritten(Block *block, u64 address, u64 length) {
    const u8 *bits = watch_of(block)->unwritten;
    u64 byte = address - (u64)block->stacks, end = byte + length;
    if (!bits || end > block->stacks_size) return 0;
    while (byte < end && bits[byte / 8] >> byte % 8 & 1) ++byte;
    return byte == end;
}

static void private_access(Block *block, u32 thread, u64 where, u64 address, u64 length, u32 flags) {
    u32 kind = flags & KINDS;
    if (flags & ATOMIC || (flags & GLOBAL_ONLY && kind == READ && !(flags & COMPOSITE)))
        report(block, thread, (Finding){WRONG_SPACE, where, .id = REGION_STACK, .kind = flags & ATOMIC ? UPDATE : READ});
    /* A fault ends a thread with its arrays still marked, where other variables come to lie. */
    if (kind != READ) mark_stack(block, address, length, kind == FRESH);
    else if (!(flags & AHEAD) && !block->launch->control->fault_count && is_all_unwritten(block, address, length))
        report(block, thread, (Finding){UNWRITTEN, where, .id = REGION_STACK});
}
