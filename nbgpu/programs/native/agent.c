/* What a program's runtime calls come down to. Each is sent to the process that runs the program, which owns the
 * device and answers with orders: the last gives the call's result. cuda_api/agent.py is the other end. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "heap.h"
#include "start.h"

enum { MOST_ARGUMENTS = 32, MOST_FRAMES = 64, MOST_BROUGHT_WORDS = 128 };
enum { INITIALIZATION_ERROR = 3, NOT_READY = 600, NOT_PERMITTED = 800 };
enum { RETURN, PEEK, POKE, PRINT, FLUSH, LOAD, STORE, MOVE, MAP, UNMAP, CALL, DELIVER, LAYOUT, WITHDRAW };

typedef struct {
    char name[56];
    long count, arguments[MOST_ARGUMENTS], frames[MOST_FRAMES], thread;
} Request;

typedef struct { long kind, a, b, c, d, e, f; } Order;
typedef struct { unsigned x, y, z; } Dim3;

extern char __ehdr_start[], _etext[];
extern char __start_nbgpu_managed[] __attribute__((weak)), __stop_nbgpu_managed[] __attribute__((weak));

static int channel = -1, device_memory = -1, sticky_error;
static long *inbox;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int last_error, in_call, is_unplaced;
static _Thread_local long stack_start; /* Known only for the main thread. */

#include "watch.h"

/* With the other end gone, nobody is left to see the program's output. */
static void send_all(const void *data, size_t size) {
    for (long sent; size; data = (const char *)data + sent, size -= sent)
        while ((sent = send(channel, data, size, MSG_NOSIGNAL)) < 0)
            if (errno != EINTR) _exit(125);
}

static void receive_all(void *data, size_t size) {
    for (long got; size; data = (char *)data + got, size -= got)
        while ((got = recv(channel, data, size, 0)) <= 0)
            if (got == 0 || errno != EINTR) _exit(125);
}

static void answer(long value) { send_all(&value, sizeof value); }

/* Through a buffer, so that a bad pointer is a crash with a line, and not a failed system call. */
static void relay(const Order *order) {
    char buffer[4096], *place = (char *)order->a;
    for (long left = order->b, size; left; left -= size, place += size) {
        size = left < (long)sizeof buffer ? left : (long)sizeof buffer;
        if (order->kind == PEEK) send_all(memcpy(buffer, place, size), size);
        else receive_all(buffer, size);
        if (order->kind == POKE) memcpy(place, buffer, size);
        if (order->kind == PRINT) fwrite(buffer, 1, size, stdout);
    }
}

/* Rows between the host's memory and the file that holds the device's. Gives an errno. */
static int transfer(const Order *order) {
    for (long row = 0; row < order->f; ++row) {
        char *host = (char *)order->a + row * order->b;
        long other = order->c + row * order->d;
        if (order->kind == MOVE) memmove(host, (char *)other, order->e);
        for (long done = 0, moved; order->kind != MOVE && done < order->e; done += moved > 0 ? moved : 0) {
            moved = order->kind == LOAD ? pread(device_memory, host + done, order->e - done, other + done)
                                        : pwrite(device_memory, host + done, order->e - done, other + done);
            if (moved == 0 || (moved < 0 && errno != EINTR)) return moved ? errno : EIO;
        }
    }
    return 0;
}

/* Gives the address, or 0. Where none is asked for, any will do. */
static long map(const Order *order) {
    void *place = mmap((void *)order->a, order->b, PROT_READ | PROT_WRITE, MAP_SHARED, device_memory, order->c);
    if (place == MAP_FAILED) return 0;
    if (!order->a || place == (void *)order->a) return (long)place;
    return munmap(place, order->b), 0;
}

/* The sizes of a kernel's parameters, once they have been told, so that later launches bring their values along.
 * A launch with the `approved` configuration cannot be refused, and so need not wait for an answer. */
typedef struct { const void *kernel; long count, approved[8]; unsigned short sizes[MOST_ARGUMENTS]; } Layout;
static Layout layouts[251];
static Layout *layout_of(const void *kernel) { return layouts + (size_t)kernel % (sizeof layouts / sizeof *layouts); }

static long obey(void) {
    for (Order order;;) {
        receive_all(&order, sizeof order);
        switch (order.kind) {
        case RETURN: sticky_error = order.b; return order.a;
        case PEEK: case POKE: case PRINT: relay(&order); break;
        case FLUSH: fflush(stdout), answer(0); break;
        case LOAD: case STORE: case MOVE: answer(transfer(&order)); break;
        case MAP: answer(map(&order)); break;
        case UNMAP: munmap((void *)order.a, order.b); break;
        case CALL: run_callback(&order), answer((long)&callback_log); break;
        case WITHDRAW: __atomic_fetch_add(&withdrawals, 1, __ATOMIC_RELAXED); break;
        case LAYOUT: receive_all(layout_of((void *)order.a), sizeof(Layout)); break;
        case DELIVER: receive_all(inbox = realloc(inbox, order.b), order.b); break;
        }
    }
}

/* Keeps the places that lie in the program's own code, as offsets into its file. */
static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *data) {
    long *frames = data, count = 0;
    int is_exact;
    char *place = (char *)_Unwind_GetIPInfo(context, &is_exact);
    while (count < MOST_FRAMES && frames[count]) ++count;
    if (count == MOST_FRAMES) return _URC_END_OF_STACK;
    if (place > __ehdr_start && place < _etext) frames[count] = place - __ehdr_start - !is_exact;
    return _URC_NO_REASON;
}

static char outbox[1 << 14];
static size_t unsent;

static void post(const void *data, size_t size) {
    if (unsent + size > sizeof outbox) send_all(outbox, unsent), unsent = 0;
    if (size > sizeof outbox) send_all(data, size);
    else memcpy(outbox + unsent, data, size), unsent += size;
}

/* More arguments than a request has room for come after it. */
static void compose(const char *name, const long *arguments, long count) {
    static long threads;
    static _Thread_local long thread;
    Request request = {.count = count, .thread = thread ? thread : (thread = ++threads)};
    long inside = count < MOST_ARGUMENTS ? count : MOST_ARGUMENTS;
    strncpy(request.name, name, sizeof request.name - 1);
    memcpy(request.arguments, arguments, inside * sizeof(long));
    if (!is_unplaced) _Unwind_Backtrace(note_frame, request.frames);
    post(&request, sizeof request);
    post(arguments + inside, (count - inside) * sizeof(long));
}

static void ask(const char *name, const long *arguments, long count) {
    compose(name, arguments, count);
    send_all(outbox, unsent), unsent = 0;
}

static long nanoseconds(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A host that waits for a GPU spins, so programs time kernels with clock(). Here it sleeps, which must count too. */
static long slept;
__attribute__((weak)) clock_t clock(void) {
    return (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) + __atomic_load_n(&slept, __ATOMIC_RELAXED)) / 1000;
}

static long idle_time(void) { return nanoseconds(CLOCK_MONOTONIC) - nanoseconds(CLOCK_THREAD_CPUTIME_ID); }

static long call(const char *name, const long *arguments, long count) {
    int saved_errno = errno;
    pthread_mutex_lock(&turn);
    in_call = 1;
    long before = idle_time();
    ask(name, arguments, count);
    long result = obey();
    __atomic_fetch_add(&slept, idle_time() - before, __ATOMIC_RELAXED);
    in_call = 0;
    pthread_mutex_unlock(&turn);
    errno = saved_errno;
    return result;
}

long __nbgpu_call(const char *name, const long *arguments, int count) {
    if (channel < 0) return last_error = INITIALIZATION_ERROR; /* As on a GPU, a forked child has no device. */
    if (in_call) return last_error = NOT_PERMITTED;            /* Nor has a stream's callback. */
    long result = call(name, arguments, count);
    if (result && result != NOT_READY) last_error = result;
    return result;
}

/* A library has statuses of its own, which the runtime does not keep. To all but cuRAND, 1 is a handle that is not valid. */
long __nbgpu_library_call(const long *words, int count) {
    return channel < 0 || in_call ? 1 : call("Library", words, count);
}

/* For a program that stays to serve Python. The reply lasts until the next. Few messages need their line. */
const long *__nbgpu_exchange(const long *message, long count, int needs_line) {
    if (channel < 0 || in_call) abort();
    is_unplaced = !needs_line;
    call("Message", message, count);
    is_unplaced = 0;
    return inbox;
}

#include "opencl.h"

#define CALL(name, ...) __nbgpu_call(name, (long[]){__VA_ARGS__}, sizeof((long[]){__VA_ARGS__}) / sizeof(long))

int __nbgpu_last_error(int clear) {
    int error = sticky_error ? sticky_error : last_error;
    if (clear) last_error = 0;
    return error;
}

/* What clang's code for <<<...>>> calls. A launch may be among another's arguments, hence the stack. */

typedef struct { Dim3 grid, block; size_t shared; void *stream; } Configuration;
enum { MOST_NESTED = 16 };
static _Thread_local Configuration configurations[MOST_NESTED];
static _Thread_local unsigned configured;

unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t shared, void *stream) {
    configurations[configured++ % MOST_NESTED] = (Configuration){grid, block, shared, stream};
    return 0;
}

unsigned __cudaPopCallConfiguration(Dim3 *grid, Dim3 *block, size_t *shared, void **stream) {
    Configuration top = configured ? configurations[--configured % MOST_NESTED] : (Configuration){0};
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return 0;
}

int cudaLaunchKernel(const void *kernel, Dim3 grid, Dim3 block, void **arguments, size_t shared, void *stream) {
    enum { FIXED = 10 };
    long words[FIXED + MOST_BROUGHT_WORDS];
    memcpy(words, (long[FIXED]){(long)kernel, (long)arguments, shared, (long)stream, grid.x, grid.y, grid.z, block.x,
                                block.y, block.z}, FIXED * sizeof(long));
    if (channel < 0 || in_call) return __nbgpu_call("LaunchKernel", words, FIXED);
    pthread_mutex_lock(&turn);
    in_call = 1;
    const Layout *layout = layout_of(kernel);
    int is_known = layout->kernel == kernel && (arguments || !layout->count);
    char *end = (char *)(words + FIXED);
    for (long i = 0; is_known && i < layout->count; end += layout->sizes[i++])
        memcpy(end, arguments[i], layout->sizes[i]);
    long count = (end - (char *)words + 7) / 8;
    int can_wait = is_known && grid.x && !sticky_error && unsent < sizeof outbox / 2 &&
                   !memcmp(layout->approved, words + 2, sizeof layout->approved);
    if (can_wait) compose("QueuedLaunch", words, count);
    in_call = 0;
    pthread_mutex_unlock(&turn);
    return can_wait ? 0 : __nbgpu_call("LaunchKernel", words, count);
}

/* What each file's constructor calls. In place of a binary for a GPU, it holds the name of its device code. */

typedef struct { int magic, version; const char *name; } Binary;

void *__cudaRegisterFatBinary(Binary *binary) { return (void *)binary->name; }
void __cudaRegisterFatBinaryEnd(void *file) {}
void __cudaUnregisterFatBinary(void *file) {}

void __cudaRegisterFunction(const char *file, void *stub, const char *name) {
    CALL("RegisterFunction", (long)file, strlen(file), (long)stub, (long)name, strlen(name));
}

void __cudaRegisterVar(const char *file, char *stand_in, const char *name, const char *same, int is_extern,
    size_t size) {
    int is_managed = stand_in >= __start_nbgpu_managed && stand_in < __stop_nbgpu_managed;
    CALL("RegisterVariable", (long)file, strlen(file), (long)stand_in, (long)name, strlen(name), size, is_managed);
}

/* Says where the program crashed, then lets the signal end it. In a file, as a call may be under way. */
static void on_crash(int number, siginfo_t *info, void *context) {
    static int has_crashed;
    if (__atomic_exchange_n(&has_crashed, 1, __ATOMIC_RELAXED)) pause();
    in_call = 1, callback_stack = 0;
    alarm(5); /* In case the crash left a lock held. */
    fflush(stdout);
    long stack = info->si_code > 0 ? stack_pointer(context) : 0;
    Request request = {"Crash", 5, {number, (long)info->si_addr, stack, stack_start, feof_unlocked(stdin)}};
    _Unwind_Backtrace(note_frame, request.frames);
    const char *file = getenv("NBGPU_CRASH_REPORT");
    int report = file && channel >= 0 ? open(file, O_WRONLY | O_CREAT, 0600) : -1;
    if (report >= 0) write(report, &request, sizeof request);
    signal(number, SIG_DFL);
    raise(number);
}

static void at_exit(void) {
    if (feof_unlocked(stdin)) __nbgpu_call("InputEnded", (long[]){0}, 0);
}

static void in_forked_child(void) {
    close(channel);
    channel = -1;
    heap_lock = 0;
}

static void prepare(void) {
    static char crash_stack[1 << 16];
    const char *descriptors = getenv("NBGPU_DESCRIPTORS");
    if (!descriptors || sscanf(descriptors, "%d %d", &channel, &device_memory) != 2) {
        fputs("this program runs only under nbgpu\n", stderr);
        _exit(125);
    }
    stack_start = (long)__builtin_frame_address(0);
    unsetenv("NBGPU_DESCRIPTORS");
    fcntl(channel, F_SETFD, FD_CLOEXEC), fcntl(device_memory, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_atfork(0, 0, in_forked_child);
    atexit(at_exit);
    setvbuf(stdout, 0, _IOLBF, 1 << 16); /* As at a terminal, so that each line shows when it is printed. */

    sigaltstack(&(stack_t){.ss_sp = crash_stack, .ss_size = sizeof crash_stack}, 0);
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (unsigned i = 0; i < sizeof crashes / sizeof *crashes; ++i) sigaction(crashes[i], &action, 0);
}
