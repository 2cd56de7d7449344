/* A cell for each element that a kernel touches. Cells come a page at a time, as fine as the page's finest access. */
#pragma once

#include "checker.h"

enum { COARSEST_SHIFT = 2 };

/* Fills an array that nothing has written, as in backends/cpu/session.py. */
#define POISON 0x7ffafea5u

static int open_shadow(Launch *launch, Shadow *shadow, Region region, u32 space, u64 traits) {
    Page *pages = take_memory(launch, (region.size / PAGE_BYTES + 1) * sizeof(Page));
    u8 *origins = traits & ALIASED ? take_memory(launch, region.size) : 0;
    int is_dormant = !(traits & POISONED) && traits & READ_ONLY;
    if (pages) *shadow = (Shadow){region, pages, origins, space, traits & POISONED, traits & CONSTANT, is_dormant};
    return pages != 0;
}

static __attribute__((noinline)) Shadow *find_shadow(Launch *launch, u64 address) {
    Checker *checker = checker_of(launch);
    Region region = global_region(launch, address);
    if (!region.size) return 0;
    u64 distance;
    u64 number = nearest_allocation(launch, address, &distance) - launch->allocations;
    Shadow *shadow = region.id == REGION_HEAP ? &checker->heap : checker->allocations + number;
    return shadow->pages || open_shadow(launch, shadow, region, GLOBAL, traits_of(launch, region.base)) ? shadow : 0;
}

/* Null for memory that no other thread can write. */
static inline Shadow *shadow_of(Block *block, u64 address) {
    Launch *launch = block->launch;
    if (is_shared(block, address)) {
        u32 slot = (u32)(address - (u64)block->shared) / (u32)launch->slot_stride;
        Shadow *shadow = watch_of(block)->slots + slot;
        Region region = {slot_address(block, slot), block->slots[slot].size, block->slots[slot].id};
        return shadow->pages || open_shadow(launch, shadow, region, SHARED, 0) ? shadow : 0;
    }
    /* Allocations lie more than a gigabyte apart. */
    Shadow **cached = checker_of(launch)->cached + (address >> 30) % CACHED_SHADOWS;
    if (!*cached || address - (*cached)->region.base >= (*cached)->region.size) *cached = find_shadow(launch, address);
    return *cached;
}

static void clear_cell(Launch *launch, Cell *cell) {
    if (cell->traffic) *(Traffic *)at(launch, cell->traffic) = (Traffic){0};
    *cell = (Cell){.traffic = cell->traffic, .unwritten = 1};
}

static Traffic *traffic_of(Launch *launch, Cell *cell) {
    if (!cell->traffic) cell->traffic = take(launch, sizeof(Traffic));
    return cell->traffic ? at(launch, cell->traffic) : 0;
}

static u64 cell_count(Shadow *shadow, Page *page) {
    u64 rest = shadow->region.size - (u64)(page - shadow->pages) * PAGE_BYTES;
    return ((rest < PAGE_BYTES ? rest : PAGE_BYTES) + (1 << page->shift) - 1) >> page->shift;
}

static int refine_page(Launch *launch, Shadow *shadow, Page *page, u32 shift) {
    Page old = *page;
    page->shift = shift;
    u64 count = cell_count(shadow, page);
    if (!(page->cells = take(launch, count * sizeof(Cell)))) return 0;
    Cell *cells = at(launch, page->cells), *coarse = at(launch, old.cells);
    /* Allocations have room for a whole word at their end. */
    const u32 *words = (const u32 *)(shadow->region.base + (u64)(page - shadow->pages) * PAGE_BYTES);
    for (u64 i = 0; i < count && (old.cells || shadow->poisoned); ++i) {
        if (!old.cells) {
            cells[i].unwritten = words[i << shift >> 2] == POISON;
            continue;
        }
        cells[i] = coarse[i << shift >> old.shift];
        u32 source = cells[i].traffic;
        cells[i].traffic = 0;
        if (source && traffic_of(launch, cells + i)) *traffic_of(launch, cells + i) = *(Traffic *)at(launch, source);
    }
    return 1;
}

static __attribute__((noinline)) int prepare_page(Block *block, Shadow *shadow, Page *page, u32 shift) {
    Launch *launch = block->launch;
    if ((!page->cells || shift < page->shift) && !refine_page(launch, shadow, page, shift)) return 0;
    if (shadow->space == SHARED && page->block != watch_of(block)->now.id) {
        page->block = watch_of(block)->now.id;
        Cell *cell = at(launch, page->cells), *end = cell + cell_count(shadow, page);
        for (; cell < end; ++cell) clear_cell(launch, cell);
    }
    return 1;
}

/* The page at `offset`, fit for an access whose ends are multiples of 1 << shift. Null if memory has run out. */
static inline Page *page_of(Block *block, Shadow *shadow, u64 offset, u32 shift) {
    Page *page = shadow->pages + (offset >> PAGE_SHIFT);
    int is_current = shadow->space == GLOBAL || page->block == watch_of(block)->now.id;
    int ready = page->cells && page->shift <= shift && is_current;
    return ready || prepare_page(block, shadow, page, shift) ? page : 0;
}
