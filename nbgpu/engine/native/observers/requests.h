/* What one warp's request touches, for the profiler and the meter: sectors of global memory, and banks. */
#pragma once

#include "observer.h"

enum { SECTOR_SHIFT = 5, WORD_SHIFT = 2, BANKS = 32, MOST_ARRAYS = 64 };

/* The different units of 1 << shift bytes that a request touches, in rising order, given its sorted addresses. */
#define EACH_UNIT(unit, addresses, count, length, shift) \
    for (u64 i_ = 0, unit = 0; i_ < (count); ++i_) \
        for (unit = unit > (addresses)[i_] >> (shift) ? unit : (addresses)[i_] >> (shift); \
             unit <= ((addresses)[i_] + (length) - 1) >> (shift); ++unit)

static u64 sorted_addresses(const u64 *by_lane, u64 lanes, u64 *addresses) {
    u64 count = 0;
    EACH_LANE(lane, lanes) {
        u64 i = count++;
        for (; i && addresses[i - 1] > by_lane[lane]; --i) addresses[i] = addresses[i - 1];
        addresses[i] = by_lane[lane];
    }
    return count;
}

/* The most words that any one bank has to give. */
static u64 passes_of(const u64 *addresses, u64 count, u64 length) {
    u32 depths[BANKS] = {0}, passes = 0;
    EACH_UNIT(word, addresses, count, length, WORD_SHIFT)
        if (++depths[word % BANKS] > passes) passes++;
    return passes;
}

/* An allocation, in sectors, with a record for each in the scratch memory. */
typedef struct { u64 first, count, records; } Sectors;

/* The place in `arrays` of the allocation that holds a sector, which is added if it is new.
 * MOST_ARRAYS if there is none, or no room for it. */
static u64 array_of(Launch *launch, Sectors *arrays, u64 sector, u64 record_size) {
    u64 place = 0;
    for (; place < MOST_ARRAYS && arrays[place].count; ++place)
        if (sector - arrays[place].first < arrays[place].count) return place;
    Region region = global_region(launch, sector << SECTOR_SHIFT);
    if (place == MOST_ARRAYS || !region.size) return MOST_ARRAYS;
    u64 first = region.base >> SECTOR_SHIFT, count = ((region.base + region.size - 1) >> SECTOR_SHIFT) + 1 - first;
    u32 records = take(launch, count * record_size);
    if (records) arrays[place] = (Sectors){first, count, records};
    return records ? place : MOST_ARRAYS;
}

static inline void *record_of(Launch *launch, const Sectors *array, u64 sector, u64 record_size) {
    return (char *)at(launch, array->records) + (sector - array->first) * record_size;
}

/* Blocks come in strides that spread over the grid and in the end reach each, so any first few are a fair sample. */
static u64 next_of_sample(Launch *launch, u64 *next, u64 stride) {
    u64 number = *next;
    *next = (number + stride) % (launch->grid[0] * launch->grid[1] * launch->grid[2]);
    return number;
}
