/* Where shared arrays and device allocations lie. */
#pragma once

static u64 slot_address(Block *block, u64 slot) {
    return (u64)block->shared + slot * block->launch->slot_stride + block->launch->slot_start;
}

/* Allocations are sorted and lie far apart, so the nearest is the one that the pointer came from. */
static Region *nearest_allocation(Launch *launch, u64 address, u64 *distance) {
    u64 low = 0, high = launch->allocation_count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (launch->allocations[middle].base <= address) low = middle + 1;
        else high = middle;
    }
    Region *above = launch->allocations + low, *below = above - 1;
    u64 up = low < launch->allocation_count ? above->base - address : ~0ull;
    u64 down = !low ? ~0ull : address - below->base <= below->size ? 0 : address - below->base - below->size;
    *distance = down <= up ? down : up;
    return down <= up ? below : above;
}
