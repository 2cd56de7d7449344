/* For a loop in which each lane walks along memory of its own: moves many items of each at once, turned into vectors. */

/* The last `count` vectors are in use. An outer loop often walks the same way again, so it says whose items it has. */
typedef struct { u64 lanes, count, unused[6], addresses[MOST_LANES], vectors[BATCH_BYTES / 8 * MOST_LANES]; } Batch;

typedef __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias)) u32 Register;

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

#define TRANSPOSE(rows, side) \
    UNROLLED for (int round = 1; round < side; round *= 2) { \
        Register zipped[side]; \
        UNROLLED for (int row = 0; row < side / 2; ++row) { \
            zipped[2 * row] = ZIP(rows[row], rows[row + side / 2], VECTOR_BYTES / 4 / side, 0); \
            zipped[2 * row + 1] = ZIP(rows[row], rows[row + side / 2], VECTOR_BYTES / 4 / side, 1); \
        } \
        UNROLLED for (int row = 0; row < side; ++row) rows[row] = zipped[row]; \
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

/* Takes the addresses in the second buffer, and says whether the batch had them already. */
INLINE int begin_batch(Team *team, Batch *batch, u64 lanes, u64 width) {
    u64 others = ~batch->lanes, *addresses = team->buffers[1];
    for (u64 lane = 0; lane < width; lane += 8) {
        others |= (u64)BITS(*(Addresses *)(addresses + lane) != *(Addresses *)(batch->addresses + lane)) << lane;
        *(Addresses *)(batch->addresses + lane) = *(Addresses *)(addresses + lane);
    }
    batch->lanes = lanes;
    return !(others & lanes);
}

/* How far ahead to prefetch. Short rows lie end to end, and then the next warp's are what is wanted soon. */
INLINE u64 soon(const u64 *addresses, u64 lanes, u64 width) {
    u64 span = addresses[63 - __builtin_clzll(lanes)] - addresses[__builtin_ctzll(lanes)];
    return span < 4 * BATCH_BYTES * width ? span : 2 * BATCH_BYTES;
}

/* Both give the lanes that go on, and begin a batch of `most` items or fewer. */
#define WALKS(bytes, Type) \
    enum { DEPTH##bytes = BATCH_BYTES / bytes }; \
    u64 lanes_read_ahead##bytes(Team *team, const Site *site, u64 lanes, u64 most, u64 base, u64 size, Batch *batch) { \
        enum { DEPTH = DEPTH##bytes, SIDE = VECTOR_BYTES / bytes }; \
        typedef __attribute__((aligned(1), may_alias)) Type Item; \
        Type *vectors = (Type *)batch->vectors; \
        u64 *addresses = team->buffers[1], width = site->width, count = bytes_left(team, site, lanes, base, size) / bytes; \
        batch->count = count = __builtin_elementwise_min(count + !count, most); \
        if (count < DEPTH) { \
            batch->lanes = 0; \
            lanes = lanes_load##bytes(team, site, lanes, 0, base, size); \
            vectors += (DEPTH - count) * width; \
            EACH_LANE(lane, lanes) { \
                vectors[lane] = ((Type *)team->buffers[0])[lane]; \
                for (u64 item = 1; item < count; ++item) vectors[item * width + lane] = ((Item *)addresses[lane])[item]; \
            } \
            return lanes; \
        } \
        if (begin_batch(team, batch, lanes, width)) return lanes; \
        for (u64 first = 0, later = soon(addresses, lanes, width); first < width; first += SIDE) \
            for (u64 item = 0; item < DEPTH && lanes >> first & ((1 << SIDE) - 1); item += SIDE) { \
                Register rows[SIDE]; \
                UNROLLED for (int lane = 0; lane < SIDE; ++lane) { \
                    rows[lane] = *(Register *)(addresses[first + lane] + item * bytes); \
                    __builtin_prefetch((char *)addresses[first + lane] + later); \
                } \
                TRANSPOSE(rows, SIDE) \
                UNROLLED for (int row = 0; row < SIDE; ++row) *(Register *)(vectors + (item + row) * width + first) = rows[row]; \
            } \
        return lanes; \
    } \
    /* Writes all but the `left` last vectors. */ \
    void lanes_flush##bytes(Batch *batch, u64 lanes, u64 width, u64 left) { \
        enum { DEPTH = DEPTH##bytes, SIDE = VECTOR_BYTES / bytes }; \
        typedef __attribute__((aligned(1), may_alias)) Type Item; \
        if (!(lanes &= batch->lanes)) return; \
        u64 *addresses = batch->addresses, count = batch->count - left, whole = count / SIDE * SIDE; \
        Type *vectors = (Type *)batch->vectors + (DEPTH - batch->count) * width; \
        for (u64 first = 0, later = soon(addresses, lanes, width); first < width; first += SIDE) \
            for (u64 item = 0; item < whole; item += SIDE) { \
                Register rows[SIDE]; \
                UNROLLED for (int row = 0; row < SIDE; ++row) rows[row] = *(Register *)(vectors + (item + row) * width + first); \
                TRANSPOSE(rows, SIDE) \
                UNROLLED for (int lane = 0; lane < SIDE; ++lane) { \
                    if (lanes >> (first + lane) & 1) *(Register *)(addresses[first + lane] + item * bytes) = rows[lane]; \
                    __builtin_prefetch((char *)addresses[first + lane] + later); \
                } \
            } \
        if (whole < count) EACH_LANE(lane, lanes) \
            for (u64 item = whole; item < count; ++item) ((Item *)addresses[lane])[item] = vectors[item * width + lane]; \
    } \
    u64 lanes_write_behind##bytes(Team *team, const Site *site, u64 lanes, u64 most, u64 base, u64 size, Batch *batch) { \
        lanes_flush##bytes(batch, lanes, site->width, 0); \
        u64 count = bytes_left(team, site, lanes, base, size) / bytes; \
        batch->count = __builtin_elementwise_min(count + !count, most); \
        if (!count && site->length) lanes = lanes_check(team, site, lanes, 0, base, size); \
        begin_batch(team, batch, lanes, site->width); \
        return lanes; \
    }

WALKS(4, u32)
WALKS(8, u64)
