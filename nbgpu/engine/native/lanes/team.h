/* What the vector code shares with its helpers while it runs one block. */

enum { MOST_LANES = 64, MOST_WARPS = 64, BUFFERS = 4, TRAILS = 16, BATCH_BYTES = 64 };

typedef struct { u64 where, kind, offset, length, size, id, round; } Failure;
typedef struct { u32 warp, barrier; u64 lanes; } Parked;

typedef struct {
    u64 buffers[BUFFERS][MOST_LANES];
    Block *block;
    u64 first; /* the running warp's first lane, counted through the block */
    u64 failed;
    u64 level; /* the lanes that have been through every warp operation together; zero once any has not */
    u64 round, ragged;
    u64 displaced;
    u64 array; /* the one being checked */
    u64 parked[MOST_WARPS], resume[MOST_WARPS];
    u64 trails[MOST_WARPS][TRAILS]; /* where each access went last, most likely in the block before; only for prefetching */
    u64 passes;                 /* over the warps, so far */
    u64 pitch;                  /* the lanes from one threadIdx.y to the next, which may be more than the threads */

    u64 lockstep_round, earliest_failure, rounds[MOST_LANES];
    u8 has_failed[MOST_THREADS];
    Parked others[MOST_THREADS];
    Failure failures[MOST_THREADS];
} Team;

#define INLINE static inline __attribute__((always_inline))

INLINE u64 thread_in(Team *team, u64 place) { return place - (u32)place / (u32)team->pitch * (team->pitch - team->block->size[0]); }

/* Eight lanes, at any address. The compiler makes of these whatever the processor has. */
#define EIGHT(Type) __attribute__((ext_vector_type(8), aligned(1), may_alias)) Type
typedef _Bool Flags __attribute__((ext_vector_type(8)));
#define BITS(comparison) __builtin_bit_cast(u8, __builtin_convertvector(comparison, Flags))
