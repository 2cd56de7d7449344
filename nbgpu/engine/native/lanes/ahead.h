/* For a loop in which each lane walks along memory of its own: reads the next items of each, and turns them into vectors. */

/* An outer loop often walks the same way again, so it says whose items it has. */
typedef struct { u64 lanes, unused[7], addresses[MOST_LANES], vectors[AHEAD_BYTES / 8 * MOST_LANES]; } Ahead;

INLINE int has_already(Ahead *ahead, const u64 *addresses, u64 lanes, u64 width) {
    u64 others = ~ahead->lanes;
    for (u64 lane = 0; lane < width; lane += 8) {
        others |= (u64)BITS(*(Addresses *)(addresses + lane) != *(Addresses *)(ahead->addresses + lane)) << lane;
        *(Addresses *)(ahead->addresses + lane) = *(Addresses *)(addresses + lane);
    }
    ahead->lanes = lanes;
    return !(others & lanes);
}

/* One half of each of two registers, with their items in turns. An item has so many words. */
#define ZIPPED(i, words, half) (((i) / (words) % 2 * 2 + (half)) * VECTOR_BYTES / 8 + (i) / (words) / 2 * (words) + (i) % (words))
#define FOUR(i, ...) ZIPPED(i, __VA_ARGS__), ZIPPED(i + 1, __VA_ARGS__), ZIPPED(i + 2, __VA_ARGS__), ZIPPED(i + 3, __VA_ARGS__)
#if defined(__AVX512BW__)
#define ZIP(a, b, ...) __builtin_shufflevector(a, b, FOUR(0, __VA_ARGS__), FOUR(4, __VA_ARGS__), FOUR(8, __VA_ARGS__), FOUR(12, __VA_ARGS__))
#elif defined(__AVX2__)
#define ZIP(a, b, ...) __builtin_shufflevector(a, b, FOUR(0, __VA_ARGS__), FOUR(4, __VA_ARGS__))
#else
#define ZIP(a, b, ...) __builtin_shufflevector(a, b, FOUR(0, __VA_ARGS__))
#endif

/* Gives the lanes that go on. The last `team->ahead` of the vectors are filled, and no more than `most`. */
#define READ_AHEAD(bytes, Type) \
    u64 lanes_read_ahead##bytes(Team *team, const Site *site, u64 lanes, u64 most, u64 base, u64 size, Ahead *ahead) { \
        enum { DEPTH = AHEAD_BYTES / bytes, SIDE = VECTOR_BYTES / bytes }; \
        typedef __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias)) u32 Items; \
        typedef __attribute__((aligned(1), may_alias)) Type Item; \
        Type *vectors = (Type *)ahead->vectors; \
        u64 *addresses = team->buffers[1], width = site->width, count = bytes_left(team, site, lanes, base, size) / bytes; \
        if (count < DEPTH || most < DEPTH) { \
            ahead->lanes = 0; \
            team->ahead = count = count && most >= DEPTH ? count : 1; \
            lanes = lanes_load##bytes(team, site, lanes, 0, base, size); \
            vectors += (DEPTH - count) * width; \
            EACH_LANE(lane, lanes) { \
                vectors[lane] = ((Type *)team->buffers[0])[lane]; \
                for (u64 item = 1; item < count; ++item) vectors[item * width + lane] = ((Item *)addresses[lane])[item]; \
            } \
            return lanes; \
        } \
        team->ahead = DEPTH; \
        if (has_already(ahead, addresses, lanes, width)) return lanes; \
        /* Short rows lie end to end, and then the next warp's are what is wanted soon. */ \
        u64 span = addresses[63 - __builtin_clzll(lanes)] - addresses[__builtin_ctzll(lanes)]; \
        u64 later = span < 4 * AHEAD_BYTES * width ? span : 2 * AHEAD_BYTES; \
        for (u64 first = 0; first < width; first += SIDE) { \
            if (!(lanes >> first & ((1 << SIDE) - 1))) continue; \
            for (u64 item = 0; item < DEPTH; item += SIDE) { \
                Items rows[SIDE], zipped[SIDE]; \
                UNROLLED for (int lane = 0; lane < SIDE; ++lane) { \
                    Item *from = (Item *)addresses[first + lane] + item; \
                    rows[lane] = *(Items *)from; \
                    __builtin_prefetch((char *)from + later); \
                } \
                UNROLLED for (int round = 1; round < SIDE; round *= 2) { \
                    UNROLLED for (int row = 0; row < SIDE / 2; ++row) { \
                        zipped[2 * row] = ZIP(rows[row], rows[row + SIDE / 2], bytes / 4, 0); \
                        zipped[2 * row + 1] = ZIP(rows[row], rows[row + SIDE / 2], bytes / 4, 1); \
                    } \
                    UNROLLED for (int row = 0; row < SIDE; ++row) rows[row] = zipped[row]; \
                } \
                UNROLLED for (int row = 0; row < SIDE; ++row) *(Items *)(vectors + (item + row) * width + first) = rows[row]; \
            } \
        } \
        return lanes; \
    }

/* The bytes that every running lane has before the array's end. Idle lanes get a running one's address. */
INLINE u64 bytes_left(Team *team, const Site *site, u64 lanes, u64 base, u64 size) {
    u64 *addresses = team->buffers[1], first = __builtin_ctzll(lanes), one = addresses[first];
    if (!site->length) {
        Region region = find_region(team->block->threads + thread_in(team, team->first + first), team->block, one);
        if (region.id == REGION_STACK || !region.base) return 0;
        base = region.base, size = region.size;
    }
    Addresses furthest = 0;
    for (i64 lane = 0; lane < site->width; lane += 8) {
        Addresses idle = (Addresses)(((Addresses){1, 2, 4, 8, 16, 32, 64, 128} & lanes >> lane) == 0);
        Addresses *eight = (Addresses *)(addresses + lane);
        *eight = (*eight & ~idle) | (one & idle);
        furthest = __builtin_elementwise_max(furthest, *eight - base);
    }
    return __builtin_elementwise_sub_sat(size, __builtin_reduce_max(furthest));
}

READ_AHEAD(4, u32)
READ_AHEAD(8, u64)
