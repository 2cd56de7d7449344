/* Loads, stores and checks that are not simply whole rows inside their array.
 * Values go in and out through the first buffer, and the second tells the addresses. */

enum {
    ROWS,     /* a base for each row; and then, if there is a scale, each row's first 32-bit index */
    INDEXED,  /* a 32-bit index for each lane, from `start` */
    SCATTERED /* an address for each lane */
};
enum { CHECK, LOAD, STORE };

/* One access in the kernel. A length of zero means no check. */
typedef struct { i64 form, stride, scale, step, is_signed, keep, width, row, length, kind, where; } Site;

typedef EIGHT(u64) Addresses;

INLINE i64 widen(const Site *site, u32 index) { return site->is_signed ? (i64)(int)index : (i64)index; }

INLINE u64 offsets_allowed(const Site *site, u64 size) { return size >= (u64)site->length ? size - site->length + 1 : 0; }

/* Makes any form SCATTERED, in the third buffer, and takes out the lanes that fail. */
static __attribute__((noinline)) u64 spell_out(Team *team, const Site *site, u64 lanes, u64 start, u64 base, u64 size) {
    u64 *given = team->buffers[1], *addresses = team->buffers[2], allowed = offsets_allowed(site, size);
    u64 shift = __builtin_ctzll(site->row), rows = site->width >> shift;
    EACH_LANE(lane, lanes) {
        u64 row = lane >> shift, place = lane & (site->row - 1), address = given[lane];
        if (site->form == INDEXED) address = start + site->scale * widen(site, ((u32 *)given)[lane]);
        if (site->form == ROWS)
            address = given[row] + site->stride * place + site->scale * widen(site, given[rows + row] + site->step * place);
        addresses[lane] = address;
        if (site->length && address - base >= allowed) {
            note_failure(team, lane, (Failure){site->where, site->kind, address - base, site->length, size, team->array});
            lanes &= ~(1ull << lane);
        }
    }
    return lanes;
}

/* Whether the running lanes' indices are all inside. A no may be wrong. */
INLINE int indices_fit(Team *team, const Site *site, u64 lanes, u64 start, u64 base, u64 size) {
    i64 ahead = start - base, last = offsets_allowed(site, size) - 1, scale = site->scale;
    if (ahead > 1ll << 60 || ahead < -(1ll << 60) || last < 0) return 0;
    i64 low, high, lowest = site->is_signed ? -(1ll << 31) : 0;
    if (scale & (scale - 1)) {
        if (ahead < 0 || ahead > last) return 0;
        low = -(ahead / scale), high = (last - ahead) / scale;
    } else {
        low = -(ahead >> __builtin_ctzll(scale)), high = (last - ahead) >> __builtin_ctzll(scale);
    }
    if (low < lowest) low = lowest;
    if (high > lowest + 0xffffffff) high = lowest + 0xffffffff;
    if (low > high) return 0;
    u64 outside = 0;
    for (i64 lane = 0; lane < site->width; lane += GROUP)
        outside |= (u64)GROUP_BITS(*(Places *)((u32 *)team->buffers[1] + lane) - (u32)low > (u32)(high - low)) << lane;
    return !(outside & lanes);
}

INLINE int addresses_fit(Team *team, const Site *site, u64 lanes, u64 base, u64 size) {
    u64 outside = 0, allowed = offsets_allowed(site, size);
    for (i64 lane = 0; lane < site->width; lane += 8)
        outside |= (u64)BITS(*(Addresses *)(team->buffers[1] + lane) - base >= allowed) << lane;
    return !(outside & lanes);
}

/* Whether no row's index wraps, and each row is inside from its first running lane to its last. */
INLINE int rows_fit(Team *team, const Site *site, u64 lanes, u64 base, u64 size, u64 *starts) {
    u64 *given = team->buffers[1], allowed = offsets_allowed(site, size), pitch = site->stride + site->scale * site->step;
    u64 rows = site->width >> __builtin_ctzll(site->row), whole = ~0ull >> (64 - site->row);
    for (u64 row = 0; row < rows; ++row) {
        u64 running = lanes >> row * site->row & whole;
        if (!running) continue;
        i64 first = __builtin_ctzll(running), last = 63 - __builtin_clzll(running);
        starts[row] = given[row];
        if (site->scale) {
            i64 index = widen(site, given[rows + row] + site->step * first);
            if (widen(site, given[rows + row] + site->step * last) != index + site->step * (last - first)) return 0;
            starts[row] += site->scale * (index - site->step * first);
        }
        u64 offset = starts[row] - base;
        if (site->length && (offset + pitch * first >= allowed || offset + pitch * last >= allowed)) return 0;
    }
    return 1;
}

/* Turns addresses into indices from `start`, in the last buffer, if they are whole items away and not too far. */
INLINE int as_indices(Team *team, const u64 *addresses, u64 lanes, u64 width, u64 start, u64 bytes) {
    typedef GROUP_OF(u64) Offsets;
    u64 beyond = 0;
    for (u64 lane = 0; lane < width; lane += GROUP) {
        Offsets offsets = *(Offsets *)(addresses + lane) - start;
        beyond |= (u64)GROUP_BITS((offsets & ~((1ull << 31) - bytes)) != 0) << lane;
        *(Places *)((u32 *)team->buffers[3] + lane) = __builtin_convertvector(offsets, Places) / (u32)bytes;
    }
    return !(beyond & lanes);
}

/* Moves eight lanes, of which `running` run. `AT(i)` is where the i-th goes, and `ADJACENT` says that they adjoin. */
#define MOVE_EIGHT(AT, ADJACENT) \
    if (running != 0xff) { \
        EACH_LANE(i, running) { if (action == LOAD) values[i] = *(Item *)(AT(i)); else *(Item *)(AT(i)) = values[i]; } \
    } else if (ADJACENT) { \
        if (action == LOAD) *(Items *)values = *(Items *)(AT(0)); else *(Items *)(AT(0)) = *(Items *)values; \
    } else if (action == LOAD) { \
        *(Items *)values = (Items){*(Item *)(AT(0)), *(Item *)(AT(1)), *(Item *)(AT(2)), *(Item *)(AT(3)), \
                                   *(Item *)(AT(4)), *(Item *)(AT(5)), *(Item *)(AT(6)), *(Item *)(AT(7))}; \
    } else { \
        _Pragma("unroll") for (int i = 0; i < 8; ++i) *(Item *)(AT(i)) = values[i]; \
    }
#define EACH_EIGHT \
    for (u64 lane = 0, rest = lanes, running; running = rest & 0xff, values = buffer + lane, rest; lane += 8, rest >>= 8)
#define IN_ROW(i) from + pitch * (i)
#define BY_ADDRESS(i) ((volatile u64 *)addresses)[lane + (i)]

/* A store's lanes go in order, so the highest wins an address, as the last thread would. */
#define ACCESS(bytes, Type) \
    INLINE void move##bytes(Team *team, void *indices, u64 start, i64 scale, u64 lanes, int action) { \
        if (action != CHECK) (action == LOAD ? gather##bytes : scatter##bytes)((Type *)team->buffers[0], indices, start, scale, lanes); \
    } \
    INLINE u64 access##bytes(Team *team, const Site *site, u64 lanes, u64 start, u64 base, u64 size, int action) { \
        typedef __attribute__((aligned(1), may_alias)) Type Item; \
        typedef EIGHT(Type) Items; \
        Item *buffer = (Item *)team->buffers[0], *values; \
        u64 *addresses = team->buffers[1], starts[4], keep = site->keep; \
        i64 scale = site->scale; \
        if (site->form == INDEXED && (!site->length || indices_fit(team, site, lanes, start, base, size))) { \
            if (!site->is_signed) { \
                for (i64 lane = 0; lane < site->width; lane += GROUP) *(Places *)((u32 *)addresses + lane) ^= 1u << 31; \
                start += scale << 31; \
            } \
            if (scale == bytes) move##bytes(team, addresses, start, bytes, lanes, action); \
            else move##bytes(team, addresses, start, scale, lanes, action); \
            return lanes; \
        } \
        if (site->form == ROWS && rows_fit(team, site, lanes, base, size, starts)) { \
            u64 pitch = site->stride + scale * site->step, shift = __builtin_ctzll(site->row), last = site->row - 1; \
            if (action == CHECK) return lanes; \
            if (site->row >= 8 && pitch) { \
                EACH_EIGHT { \
                    u64 from = running ? starts[lane >> shift] + pitch * (lane & last) : 0; \
                    values = buffer + (lane & keep); \
                    MOVE_EIGHT(IN_ROW, pitch == bytes) \
                } \
                return lanes; \
            } \
        } \
        if (site->form != SCATTERED || (site->length && !addresses_fit(team, site, lanes, base, size))) { \
            lanes = spell_out(team, site, lanes, start, base, size); \
            addresses = team->buffers[2]; \
        } \
        if (action == LOAD && keep != ~0ull) { \
            EACH_LANE(lane, lanes) buffer[lane & keep] = *(Item *)addresses[lane]; \
        } else if (action != CHECK && lanes) { \
            start = addresses[__builtin_ctzll(lanes)] - (1 << 30); \
            if (as_indices(team, addresses, lanes, site->width, start, bytes)) move##bytes(team, team->buffers[3], start, bytes, lanes, action); \
            else EACH_EIGHT { MOVE_EIGHT(BY_ADDRESS, 0) } \
        } \
        return lanes; \
    } \
    u64 lanes_load##bytes(Team *team, const Site *site, u64 lanes, u64 start, u64 base, u64 size) { \
        return access##bytes(team, site, lanes, start, base, size, LOAD); \
    } \
    u64 lanes_store##bytes(Team *team, const Site *site, u64 lanes, u64 start, u64 base, u64 size) { \
        return access##bytes(team, site, lanes, start, base, size, STORE); \
    }

ACCESS(1, u8)
ACCESS(2, unsigned short)
ACCESS(4, u32)
ACCESS(8, u64)

u64 lanes_check(Team *team, const Site *site, u64 lanes, u64 start, u64 base, u64 size) {
    return access1(team, site, lanes, start, base, size, CHECK);
}
