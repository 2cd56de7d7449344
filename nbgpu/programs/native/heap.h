/* Remembers the sizes of the program's blocks from malloc, so that a copy that overruns one can be refused.
 * Of two blocks that want the same slot the larger stays: a block that is forgotten only goes unchecked. */

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    __libc_free(void *);

enum { HEAP_SLOT_BITS = 11 };
typedef struct { char *start; size_t size; } HeapBlock;

static HeapBlock heap_blocks[1 << HEAP_SLOT_BITS];
static char heap_lock;

static void lock_heap(void) {
    while (__atomic_exchange_n(&heap_lock, 1, __ATOMIC_ACQUIRE)) sched_yield();
}

static void unlock_heap(void) { __atomic_store_n(&heap_lock, 0, __ATOMIC_RELEASE); }

static HeapBlock *slot_of(void *start) {
    return heap_blocks + ((size_t)start * 0x9e3779b97f4a7c15ul >> (64 - HEAP_SLOT_BITS));
}

static void *remember(void *start, size_t size) {
    HeapBlock *slot = slot_of(start);
    if (!start || size <= __atomic_load_n(&slot->size, __ATOMIC_RELAXED)) return start;
    lock_heap();
    *slot = (HeapBlock){start, size};
    unlock_heap();
    return start;
}

static void *forget(void *start) {
    HeapBlock *slot = slot_of(start);
    if (!start || __atomic_load_n(&slot->start, __ATOMIC_RELAXED) != start) return start;
    lock_heap();
    if (slot->start == start) *slot = (HeapBlock){0};
    unlock_heap();
    return start;
}

/* Weak, so that a program can still bring its own. */
__attribute__((weak)) void *malloc(size_t size) { return remember(__libc_malloc(size), size); }
__attribute__((weak)) void *calloc(size_t count, size_t size) {
    return remember(__libc_calloc(count, size), count * size);
}
__attribute__((weak)) void *realloc(void *old, size_t size) {
    return remember(__libc_realloc(forget(old), size), size);
}
static char is_heap_ours; /* As far as we have seen. */
__attribute__((weak)) void free(void *start) { is_heap_ours = 1, __libc_free(forget(start)); }

static size_t block_size(void *start) {
    return slot_of(start)->start == start ? slot_of(start)->size : is_heap_ours ? malloc_usable_size(start) : 1;
}

/* The bytes from `pointer` to the end of its array, or -1. `known` is what the compiler could tell. */
long __nbgpu_room(const char *pointer, long known) {
    lock_heap();
    for (HeapBlock *block = heap_blocks; known < 0 && block < heap_blocks + (1 << HEAP_SLOT_BITS); ++block)
        if ((size_t)pointer - (size_t)block->start < block->size) known = block->start + block->size - pointer;
    unlock_heap();
    return known;
}
