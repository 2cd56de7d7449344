/* Additions to global memory that a runner has kept to itself. lanes/tallies.py says when it may.
 * A tally's key is its address inverted, so that zero is none; the top bit says that the number has 32 bits. */

#define TALLY_IS_WIDE (1ull << 63)

static inline void add_now(u64 place, u64 amount) {
    if (place & TALLY_IS_WIDE) __atomic_fetch_add((u64 *)(place ^ TALLY_IS_WIDE), amount, __ATOMIC_RELAXED);
    else __atomic_fetch_add((u32 *)place, amount, __ATOMIC_RELAXED);
}

/* The first address to want a tally keeps it. Taking turns would only slow a large array down. */
static inline void add_to_tally(Block *block, u64 place, u64 amount) {
    Tally *tally = block->tallies + (place >> 2) % TALLIES;
    if (tally->key == ~place) {
        tally->sum += amount;
        return;
    }
    add_now(place, amount);
    if (!tally->key) *tally = (Tally){~place, 0};
}

static inline void hand_in_tallies(Block *block) {
    for (Tally *tally = block->tallies; block->has_tallies && tally < block->tallies + TALLIES; ++tally) {
        if (tally->key) add_now(~tally->key, tally->sum);
        tally->key = 0;
    }
    block->has_tallies = 0;
}
