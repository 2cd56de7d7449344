/* The runtime's services, each for one lane. */

/* One word of the region that a stored pointer belongs to. */
u64 lanes_region(Block *block, u64 thread, u64 address, u32 word) {
    Region region = find_region(block->threads + thread, block, address);
    return word == 0 ? region.base : word == 1 ? region.size : region.id;
}

/* The same for each address in the second buffer. A warp's are mostly in one array. */
void lanes_regions(Team *team, u64 lanes, u64 width, u64 word) {
    u64 *results = team->buffers[0], *addresses = team->buffers[1];
    while (lanes) {
        u64 first = __builtin_ctzll(lanes), inside = 0;
        Region region = find_region(team->block->threads + thread_in(team, team->first + first), team->block, addresses[first]);
        u64 result = word == 0 ? region.base : word == 1 ? region.size : region.id;
        for (u64 lane = 0; lane < width; lane += 8)
            inside |= (u64)BITS(*(Addresses *)(addresses + lane) - region.base < region.size) << lane;
        /* What a stack's address belongs to depends on the thread. */
        inside = (region.id == REGION_STACK ? 0 : inside & lanes) | 1ull << first;
        if (inside == ~0ull >> (64 - width))
            for (u64 lane = 0; lane < width; lane += 8) *(Addresses *)(results + lane) = result;
        else EACH_LANE(lane, inside) results[lane] = result;
        lanes &= ~inside;
    }
}

void lanes_enter(Team *team, u64 thread, u64 node, u64 base, u64 size, u64 id) {
    enter_local(team->block->threads + thread, (Local *)node, base, size, id);
}

void lanes_exit(Team *team, u64 thread, u64 node) { exit_local(team->block->threads + thread, (Local *)node); }

u64 lanes_allocate(Team *team, u64 thread, u64 size) { return (u64)allocate(team->block, size); }

u64 lanes_release(Team *team, u64 thread, u64 pointer) { return give_back(team->block, (void *)pointer); }

/* As threads, each would print all that it has up to a barrier before the next one starts. */
void lanes_print(Team *team, u64 thread, u64 values, u64 format, u64 kinds, u64 count) {
    u64 turn = team->passes * MOST_THREADS + thread;
    print_in_turn(team->block->threads + thread, team->block, turn, (char *)format, (char *)kinds, count, (u64 *)values);
}

/* The second buffer has each lane's address, and the third what it adds. */
#define TALLY(bytes, Type, mark) \
    void lanes_tally##bytes(Team *team, u64 lanes) { \
        Block *block = team->block; \
        block->has_tallies = 1; \
        EACH_LANE(lane, lanes) add_to_tally(block, team->buffers[1][lane] | mark, ((Type *)team->buffers[2])[lane]); \
    }
TALLY(4, u32, 0)
TALLY(8, u64, TALLY_IS_WIDE)
