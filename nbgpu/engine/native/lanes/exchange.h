/* Warp operations, as ../warps.h does them. The buffers hold the results, the values, the lanes to read, and what
 * tells a lane's group. */

#define SHUFFLE(bytes, Type) \
    void lanes_shuffle##bytes(Team *team, u64 lanes, u64 width) { \
        typedef EIGHT(Type) Items; \
        Type *results = (Type *)team->buffers[0], *values = (Type *)team->buffers[1]; \
        volatile u32 *sources = (u32 *)team->buffers[2]; \
        if (width < MOST_LANES) __builtin_memset(values + 32, 0, 32 * bytes); \
        EACH_LANE(lane, ~lanes & ~0ull >> (64 - width)) values[lane] = 0; \
        for (u64 lane = 0; lane < width; lane += 8) \
            *(Items *)(results + lane) = (Items){FROM(0), FROM(1), FROM(2), FROM(3), FROM(4), FROM(5), FROM(6), FROM(7)}; \
    }
#define FROM(i) values[sources[lane + i] & 63]

SHUFFLE(4, u32)
SHUFFLE(8, u64)

void lanes_exchange(Team *team, u64 lanes, u64 width, u64 operation) {
    u64 *results = team->buffers[0], *values = team->buffers[1], *keys = team->buffers[3];
    u32 *sources = (u32 *)team->buffers[2];
    for (u64 group; lanes; lanes &= ~group) {
        u64 first = __builtin_ctzll(lanes), result = 0;
        group = 0;
        for (u64 lane = 0; lane < width; lane += 8) group |= (u64)BITS(*(Addresses *)(keys + lane) == keys[first]) << lane;
        group &= lanes;
        if (operation == __NBGPU_SHUFFLE) {
            EACH_LANE(lane, group) results[lane] = group >> (sources[lane] & 63) & 1 ? values[sources[lane] & 63] : 0;
        } else if (operation == __NBGPU_MATCH) {
            EACH_LANE(lane, group) {
                results[lane] = 0;
                EACH_LANE(other, group) results[lane] |= (u64)(values[other] == values[lane]) << other;
            }
        } else {
            EACH_LANE(lane, group) {
                u64 value = operation == __NBGPU_BALLOT ? (u64)(values[lane] != 0) << lane : values[lane];
                result = lane == first ? value : combine(operation, result, value);
            }
            EACH_LANE(lane, group) results[lane] = result;
        }
    }
}

/* The buffers hold the operands, and after them the results. */
_Static_assert(sizeof((Team *)0)->buffers >= (MATRIX_OPERANDS + MATRIX_RESULTS) * sizeof(LaneWords), "they must fit");
void lanes_matrix(Team *team, u64 operation) {
    operate_on_matrices((u32 *)((LaneWords *)team->buffers + MATRIX_OPERANDS), (u32 *)team->buffers, operation);
}
