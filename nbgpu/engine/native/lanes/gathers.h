/* Moves the items of lanes that each have a 32-bit index, a group of lanes at a time. */

#if defined(__AVX512BW__)
enum { VECTOR_BYTES = 64, GROUP = 16, WINDOW_BYTES = 256 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, GROUP = 8, WINDOW_BYTES = 64 };
#else
enum { VECTOR_BYTES = 16, GROUP = 8, WINDOW_BYTES = 0 };
#endif
enum { WHOLE_GROUP = (1 << GROUP) - 1, SMALLEST_PAGE = 4096 };

#define GROUP_OF(Type) __attribute__((ext_vector_type(GROUP), aligned(1), may_alias)) Type
#define UNROLLED _Pragma("clang loop unroll(full)")
typedef GROUP_OF(u32) Places;
typedef __attribute__((aligned(1), may_alias)) u32 Word;
typedef GROUP_OF(int) SignedPlaces;
typedef _Bool GroupFlags __attribute__((ext_vector_type(GROUP)));
typedef unsigned _BitInt(GROUP) GroupBits;
#define GROUP_BITS(comparison) (u32) __builtin_bit_cast(GroupBits, __builtin_convertvector(comparison, GroupFlags))
#define FLAGS_OF(bits) __builtin_bit_cast(GroupFlags, (GroupBits)(bits))

INLINE Places counting(void) {
    Places steps;
    UNROLLED for (int lane = 0; lane < GROUP; ++lane) steps[lane] = lane;
    return steps;
}

/* Words out of a window, which is a few times as quick as to fetch each. */
INLINE Places pick(const Places *window, Places words) {
#if defined(__AVX512BW__)
#define PAIR(first) (Places) __builtin_ia32_vpermi2vard512((SignedPlaces)window[first], (SignedPlaces)words, (SignedPlaces)window[first + 1])
    Places low = PAIR(0), is_high = (Places)(words >= 32);
    return GROUP_BITS(is_high) ? (low & ~is_high) | (PAIR(2) & is_high) : low;
#elif defined(__AVX2__)
#define ONE(which) (Places) __builtin_ia32_permvarsi256((SignedPlaces)window[which], (SignedPlaces)words)
    Places is_high = (Places)(words >= 8);
    return (ONE(0) & ~is_high) | (ONE(1) & is_high);
#else
    return words;
#endif
}

/* If the items lie close together. What else is read is in the same page as the first of them. */
INLINE int pick_items(void *values, Places indices, u32 one, u64 start, u32 bytes) {
    u32 most = WINDOW_BYTES / bytes;
    if (!most || GROUP_BITS(indices - one + most >= 2 * most)) return 0;
    Places places = indices - one;
    i64 lowest = (int)one;
    if (GROUP_BITS(places >= most)) {
        int back = __builtin_reduce_min((SignedPlaces)places);
        lowest += back, places -= back;
        if (GROUP_BITS(places >= most)) return 0;
    }
    const Places *window = (const Places *)(start + lowest * bytes);
    if (lowest != (int)lowest || lowest > 0x7fffffff - most || (u64)window % SMALLEST_PAGE > SMALLEST_PAGE - WINDOW_BYTES) return 0;
    if (bytes == 8) {
        typedef GROUP_OF(u64) Pairs;
        union { Pairs pairs; Places halves[2]; } words = {__builtin_convertvector(places, Pairs) * 2};
        words.pairs |= (words.pairs + 1) << 32;
        UNROLLED for (int half = 0; half < 2; ++half) ((Places *)values)[half] = pick(window, words.halves[half]);
        return 1;
    }
    typedef GROUP_OF(u8) Bytes;
    typedef GROUP_OF(unsigned short) Shorts;
    Places items = pick(window, places * bytes / 4) >> places * bytes % 4 * 8;
    if (bytes == 4) *(Places *)values = items;
    if (bytes == 2) *(Shorts *)values = __builtin_convertvector(items, Shorts);
    if (bytes == 1) *(Bytes *)values = __builtin_convertvector(items, Bytes);
    return 1;
}

/* AMD's instruction is slower than loads one by one, and so is Intel's before Sapphire Rapids, once it is patched. */
#ifdef __AVX512FP16__
enum { HAS_QUICK_GATHER = 1 };
#else
enum { HAS_QUICK_GATHER = 0 };
#endif

#define EACH_GROUP \
    for (u32 running; running = lanes & WHOLE_GROUP, lanes; lanes >>= GROUP, values += GROUP, indices += GROUP) if (running)
/* Volatile, or LLVM would take a vector of them apart again. */
#define ITEM_OF(lane) *(Item *)(start + scale * ((volatile int *)indices)[lane])

/* If many lanes are idle, as late in a loop, the running ones' indices are packed together first. */
INLINE int gather_few(u32 *values, u32 *indices, u64 start, u64 lanes) {
#ifdef __AVX512BW__
    u32 count = __builtin_popcountll(lanes), groups = (79 - __builtin_clzll(lanes)) / GROUP, places[MOST_LANES + GROUP], items[MOST_LANES + GROUP];
    if (count + GROUP > groups * GROUP) return 0;
    SignedPlaces one = (int)indices[__builtin_ctzll(lanes)];
    for (u32 group = 0, next = 0; group < groups; ++group) {
        u32 running = lanes >> group * GROUP & WHOLE_GROUP;
        *(SignedPlaces *)(places + next) = __builtin_ia32_compresssi512_mask(((SignedPlaces *)indices)[group], one, running);
        next += __builtin_popcount(running);
    }
    *(SignedPlaces *)(places + count) = one;
    for (u32 lane = 0; lane < count; lane += 8)
        UNROLLED for (int i = 0; i < 8; ++i) ((volatile u32 *)items)[lane + i] = *(Word *)(start + 4 * (i64)((volatile int *)places)[lane + i]);
    for (u32 group = 0, next = 0; group < groups; ++group) {
        u32 running = lanes >> group * GROUP & WHOLE_GROUP;
        ((SignedPlaces *)values)[group] = __builtin_ia32_expandsi512_mask(*(SignedPlaces *)(items + next), one, running);
        next += __builtin_popcount(running);
    }
    return 1;
#else
    return 0;
#endif
}

/* Idle lanes read what a running one does: a loop over the running ones would be mispredicted.
 * A store's lanes go in order, so the highest wins an address, as the last thread would. */
#define GATHERS(bytes, Type) \
    INLINE void gather##bytes(Type *values, u32 *indices, u64 start, i64 scale, u64 lanes) { \
        typedef __attribute__((aligned(1), may_alias)) Type Item; \
        typedef GROUP_OF(Type) Items; \
        EACH_GROUP { \
            Places places = *(Places *)indices; \
            u32 one = indices[__builtin_ctz(running)]; \
            if (running != WHOLE_GROUP) { \
                Places idle = (Places)((((Places)1 << counting()) & running) == 0); \
                *(Places *)indices = places = (places & ~idle) | (one & idle); \
            } \
            if (scale == bytes && pick_items(values, places, one, start, bytes)) continue; \
            Items items; \
            if (HAS_QUICK_GATHER && bytes >= 4 && scale == bytes) \
                items = __builtin_masked_gather(FLAGS_OF(running), (SignedPlaces)places, (Type *)start); \
            else UNROLLED for (int lane = 0; lane < GROUP; ++lane) items[lane] = ITEM_OF(lane); \
            *(Items *)values = items; \
        } \
    } \
    INLINE void scatter##bytes(Type *values, u32 *indices, u64 start, i64 scale, u64 lanes) { \
        typedef __attribute__((aligned(1), may_alias)) Type Item; \
        typedef GROUP_OF(Type) Items; \
        EACH_GROUP { \
            i64 first = __builtin_ctz(running), origin = (int)indices[first] - first; \
            int adjoin = origin < 0x7fffffff - GROUP && !(GROUP_BITS(*(Places *)indices - counting() != (u32)origin) & running); \
            if (adjoin && scale == bytes && running == WHOLE_GROUP) *(Items *)(start + bytes * origin) = *(Items *)values; \
            else if (adjoin && scale == bytes && VECTOR_BYTES >= (bytes < 4 ? 64 : 32)) \
                __builtin_masked_store(FLAGS_OF(running), *(Items *)values, (Item *)(start + bytes * origin)); \
            else if (running != WHOLE_GROUP) EACH_LANE(lane, running) ITEM_OF(lane) = values[lane]; \
            else UNROLLED for (int lane = 0; lane < GROUP; ++lane) ITEM_OF(lane) = values[lane]; \
        } \
    } \
    /* The values are in the first buffer, and the indices in the second. */ \
    void lanes_gather##bytes(Team *team, u64 start, u64 lanes) { \
        if (bytes == 4 && gather_few((u32 *)team->buffers[0], (u32 *)team->buffers[1], start, lanes)) return; \
        gather##bytes((Type *)team->buffers[0], (u32 *)team->buffers[1], start, bytes, lanes); \
    } \
    void lanes_scatter##bytes(Team *team, u64 start, u64 lanes) { \
        scatter##bytes((Type *)team->buffers[0], (u32 *)team->buffers[1], start, bytes, lanes); \
    }

GATHERS(1, u8)
GATHERS(2, unsigned short)
GATHERS(4, u32)
GATHERS(8, u64)
