#define _GNU_SOURCE
#include "link.h"

#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PENDING = -1, ILLEGAL_ADDRESS = 700, LAUNCH_FAILURE = 719 };

__thread int current_device;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int card = -1;

static void die(const char *why) {
    fprintf(stderr, "mock HIP: %s\n", why);
    abort();
}

/* In a session of its own, so that an interrupt does not reach it. */
static void start_card(void) {
    int ends[2];
    pid_t process;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    char *command[] = {PYTHON, "-m", "tests.support.mock_hip.serve", NULL};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) die("no socket");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], 0);
    posix_spawn_file_actions_adddup2(&actions, 2, 1);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    if (posix_spawn(&process, PYTHON, &actions, &attributes, command, environ)) die("the card did not start");
    close(ends[1]);
    card = ends[0];
}

static void carry(const void *bytes, size_t size, int is_out) {
    for (char *next = (char *)bytes; size;) {
        ssize_t count = is_out ? send(card, next, size, MSG_NOSIGNAL) : recv(card, next, size, 0);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) die("the card has gone");
        next += count, size -= count;
    }
}

static void print(size_t size, FILE *stream) {
    char *text = calloc(size + 1, 1);
    carry(text, size, 0);
    fwrite(text, 1, size, stream);
    free(text);
}

static int exchange(Request *request) {
    char name[48] = {0};
    uint64_t header[] = {current_device, request->sent_size};
    struct {
        int64_t status, results, content, printed, complained;
    } reply;
    strncpy(name, request->name, sizeof name - 1);
    pthread_mutex_lock(&lock);
    if (card < 0) start_card();
    carry(name, sizeof name, 1);
    carry(header, sizeof header, 1);
    carry(request->words, sizeof request->words, 1);
    carry(request->sent, request->sent_size, 1);
    carry(&reply, sizeof reply, 0);
    if (reply.results > MOST_RESULTS || (size_t)reply.content > request->wanted_size) die("the reply is too long");
    carry(request->results, reply.results * sizeof(uint64_t), 0);
    carry(request->wanted, reply.content, 0);
    print(reply.printed, stdout);
    print(reply.complained, stderr);
    pthread_mutex_unlock(&lock);
    return reply.status;
}

int ask(Request *request) {
    int status = exchange(request);
    while (status == PENDING) {
        usleep(50); /* Other threads have their turn. */
        request->name = "resume", request->words[0] = request->results[0], request->sent_size = 0;
        status = exchange(request);
    }
    if ((status == ILLEGAL_ADDRESS || status == LAUNCH_FAILURE) && !getenv("HIP_SKIP_ABORT_ON_GPU_ERROR"))
        die("a kernel faulted, and ROCm ends the process for that");
    return status;
}
