/* Launches that a kernel makes. They are only written down here, and the notebook's process runs them afterwards. */

/* A record is a Child, the parameters, and a Region for each word of those, in case it is a pointer. */
static void launch_child(Thread *thread, Block *block, u64 where, u64 kernel, char *parameters, const u64 *request) {
    Launch *launch = block->launch;
    Children *children = launch->children;
    Chunk *chunk = owner(launch, (u64)parameters);
    u64 size = chunk && chunk->size != FREED ? chunk->size : 0, words = (size + 7) / 8;
    u64 length = sizeof(Child) + words * (sizeof(u64) + sizeof(Region));
    u64 start = __atomic_fetch_add(&children->used, length, __ATOMIC_RELAXED);
    if (start + length > children->capacity) fail(thread, block, where, FAULT_LAUNCHES, 0, 0, 0, 0);
    Child *child = (Child *)(children->records + start);
    *child = (Child){kernel, where, block->number, thread - block->threads, words};
    if (launch->observer && launch->observer->at_launch) child->known = launch->observer->at_launch(block, thread);
    __builtin_memcpy(&child->request, request, sizeof child->request);
    u64 *copy = (u64 *)(child + 1);
    Region *regions = (Region *)(copy + words);
    for (u64 word = 0; word < words; ++word) {
        copy[word] = ((u64 *)parameters)[word];
        regions[word] = find_region(thread, block, copy[word]);
    }
    give_back(block, parameters);
}

/* Each thread has a last error of its own. */
static u32 swap_error(Thread *thread, Block *block, u32 error) {
    u32 *own = block->errors + (thread - block->threads), old = *own;
    *own = error;
    return old;
}
