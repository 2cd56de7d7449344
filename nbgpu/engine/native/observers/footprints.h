/* Which bytes of each allocation a launch reads and writes, for the order of streams. */
#pragma once

#include "shadow.h"

static __attribute__((noinline)) Mark *find_mark(Launch *launch, Shadow *shadow, u64 address, u32 key) {
    Marks *marks = launch->marks;
    Page *page = shadow->pages + ((address - shadow->region.base) >> PAGE_SHIFT);
    for (u32 number = page->marks; number; number = marks->marks[number - 1].next)
        if (marks->marks[number - 1].key == key) return marks->marks + number - 1;
    if (marks->count == marks->capacity) return 0;
    Mark *mark = marks->marks + marks->count;
    *mark = (Mark){shadow->region.base, address, key, page->marks};
    page->marks = ++marks->count;
    return mark;
}

/* The heap is left out: `malloc` hands the same bytes to kernels that nothing else orders. */
static inline void leave_footprint(Launch *launch, Shadow *shadow, u64 where, u64 address, u64 length, u32 flags) {
    if (shadow->space != GLOBAL || shadow->region.id == REGION_HEAP || (flags & KINDS) == FRESH) return;
    u32 use = flags & (ATOMIC | GUESS) ? UPDATE : (flags & KINDS) != READ, key = SITE(where) << 2 | use;
    Mark **cached = checker_of(launch)->marks + key % CACHED_MARKS;
    for (u64 offset = address - shadow->region.base, end = offset + length, step; offset < end; offset += step) {
        u64 byte = offset % PAGE_BYTES, start = shadow->region.base + offset - byte;
        if (!*cached || (*cached)->address != start || (*cached)->key != key)
            *cached = find_mark(launch, shadow, start, key);
        if (!*cached) return;
        step = end - offset < 64 - byte % 64 ? end - offset : 64 - byte % 64;
        (*cached)->bits[byte / 64] |= ~0ull >> (64 - step) << byte % 64;
    }
}
