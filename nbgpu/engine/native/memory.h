/* The heap behind a kernel's malloc, and the search for the array that a pointer belongs to. */

#include "regions.h"

enum { GRANULE = 32, SIZE_CLASSES = 32, LOCAL_SLACK = 32 };

/* How far outside an allocation a stored pointer may be and still be counted as its own. */
#define ALLOCATION_SLACK (1ull << 29)

/* The heap's memory is this header, one owner for each granule, and then the chunks. */
typedef struct { u64 used; u32 free[SIZE_CLASSES]; u32 owners[]; } Heap;
typedef struct { u64 size; u32 size_class, next_free; } Chunk;
#define FREED (~0ull)

static u64 granule_count(Launch *launch) { return (launch->heap_size - 2 * sizeof(Heap)) / (GRANULE + sizeof(u32)); }

static Chunk *chunk_at(Launch *launch, u64 granule) {
    return (Chunk *)(launch->heap + launch->heap_size - (granule_count(launch) - granule) * GRANULE);
}

static Chunk *owner(Launch *launch, u64 address) {
    Heap *heap = (Heap *)launch->heap;
    if (!heap) return 0;
    u64 granule = (address - (u64)chunk_at(launch, 0)) / GRANULE;
    return granule < __atomic_load_n(&heap->used, __ATOMIC_ACQUIRE) ? chunk_at(launch, heap->owners[granule]) : 0;
}

static void *allocate(Block *block, u64 size) {
    Launch *launch = block->launch;
    Heap *heap = (Heap *)launch->heap;
    if (size >= launch->heap_size) return 0;
    u32 size_class = 0;
    while (((u64)GRANULE << size_class) <= size + sizeof(Chunk)) ++size_class; /* the end stays in the chunk */
    u64 granules = 1ull << size_class;
    Chunk *chunk = 0;
    lock(launch);
    if (heap->free[size_class]) {
        chunk = chunk_at(launch, heap->free[size_class] - 1);
        heap->free[size_class] = chunk->next_free;
    } else if (heap->used + granules <= granule_count(launch)) {
        chunk = chunk_at(launch, heap->used);
        for (u64 i = 0; i < granules; ++i) heap->owners[heap->used + i] = heap->used;
        __atomic_store_n(&heap->used, heap->used + granules, __ATOMIC_RELEASE);
    }
    if (chunk) *chunk = (Chunk){size, size_class, 0};
    unlock(launch);
    return chunk ? chunk + 1 : 0;
}

/* Says whether the pointer could be freed. */
static int give_back(Block *block, void *pointer) {
    if (!pointer) return 1;
    Launch *launch = block->launch;
    Heap *heap = (Heap *)launch->heap;
    lock(launch);
    Chunk *chunk = owner(launch, (u64)pointer);
    int valid = chunk && chunk + 1 == pointer && chunk->size != FREED;
    if (valid) {
        chunk->size = FREED;
        chunk->next_free = heap->free[chunk->size_class];
        heap->free[chunk->size_class] = ((char *)chunk - (char *)chunk_at(launch, 0)) / GRANULE + 1;
    }
    unlock(launch);
    return valid;
}

static void release(Thread *thread, Block *block, u64 where, void *pointer) {
    if (!give_back(block, pointer)) fail(thread, block, where, FAULT_FREE, 0, 0, 0, 0);
}

static Region find_region(Thread *thread, Block *block, u64 address) {
    Launch *launch = block->launch;
    u64 slot = (address - (u64)block->shared) / launch->slot_stride, distance;
    if (slot < launch->slot_count)
        return (Region){slot_address(block, slot), block->slots[slot].size, block->slots[slot].id};
    if (address - (u64)block->stacks < block->stacks_size) {
        for (Local *local = thread->locals; local; local = local->outer)
            if (address - local->region.base <= local->region.size + LOCAL_SLACK) return local->region;
        return (Region){(u64)block->stacks, block->stacks_size, REGION_STACK};
    }
    Region *allocation = nearest_allocation(launch, address, &distance);
    if (distance == 0) return *allocation;
    Chunk *chunk = owner(launch, address);
    if (chunk)
        return chunk->size == FREED ? (Region){(u64)(chunk + 1), 0, REGION_FREED}
                                    : (Region){(u64)(chunk + 1), chunk->size, REGION_HEAP};
    for (Region *constant = launch->constants; constant->base; ++constant)
        if (address - constant->base <= constant->size + LOCAL_SLACK) return *constant;
    /* threadIdx and its kin, whose addresses a kernel can take. */
    if (address - (u64)block < sizeof(Block)) return (Region){address, sizeof block->index, REGION_STACK};
    return distance < ALLOCATION_SLACK ? *allocation : (Region){0, 0, REGION_NONE};
}

static void look_up(Thread *thread, Block *block, u64 address, Region *result) {
    *result = find_region(thread, block, address);
}

static u64 enter_local(Thread *thread, Local *local, u64 base, u64 size, u64 id) {
    *local = (Local){thread->locals, {base, size, id}};
    thread->locals = local;
    return base;
}

static void exit_local(Thread *thread, Local *local) { thread->locals = local->outer; }
