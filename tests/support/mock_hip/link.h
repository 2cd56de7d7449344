/* The way to the card, which is a process of its own: card.py. */

#include <stddef.h>
#include <stdint.h>

enum { MOST_WORDS = 16, MOST_RESULTS = 512 };

typedef struct {
    const char *name;
    uint64_t words[MOST_WORDS];
    const void *sent;
    size_t sent_size;
    void *wanted; /* Room for whatever bytes come back. */
    size_t wanted_size;
    uint64_t results[MOST_RESULTS];
} Request;

extern __thread int current_device;

/* Gives HIP's status. A call that has to wait blocks here, where no signal ends it. */
int ask(Request *request);
