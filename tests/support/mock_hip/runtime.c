/* The part of libamdhip64 that CuPy needs for nbgpu. Handles and device addresses are all 64-bit words. */

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "link.h"

typedef uint64_t Word;

enum { INVALID_VALUE = 1, INVALID_DEVICE = 101, TO_DEVICE = 1, TO_HOST = 2 };
enum { UNREGISTERED = 0, DEVICE_MEMORY = 2, NO_DEVICE = -2 };

#define REQUEST(...) Request request = {.name = __func__, .words = {__VA_ARGS__}}
#define FORWARD(...) REQUEST(__VA_ARGS__); return ask(&request)
#define FETCH(result, ...) REQUEST(__VA_ARGS__); int status = ask(&request); *result = request.results[0]; return status

/* Devices. These need no card, as they make no context. */

/* The start of hipDeviceProp_tR0600, and the place of the architecture's name in it. */
enum { PROPERTIES_SIZE = 1472, ARCHITECTURE_OFFSET = 1160 };
typedef struct {
    char name[256], uuid[16], luid[8];
    unsigned luid_mask;
    size_t total_memory, shared_per_block;
    int registers_per_block, warp_size;
    size_t pitch;
    int most_threads, most_block[3], most_grid[3], clock_rate;
    size_t constant_memory;
    int major, minor;
    size_t texture_alignment, texture_pitch_alignment;
    int overlap, multiprocessors;
} Properties;

int hipGetDevicePropertiesR0600(Properties *properties, int device) {
    if (device < 0 || device >= DEVICES) return INVALID_DEVICE;
    memset(properties, 0, PROPERTIES_SIZE);
    *properties = (Properties){
        .name = "Mock <MI>", .total_memory = MEMORY, .shared_per_block = SHARED_BYTES, .warp_size = 64,
        .most_threads = 1024, .most_block = {1024, 1024, 1024}, .most_grid = {INT32_MAX, 65536, 65536},
        .major = 9, .multiprocessors = 4,
    };
    strcpy((char *)properties + ARCHITECTURE_OFFSET, ARCHITECTURE);
    return 0;
}

int hipGetDeviceCount(int *count) { return *count = DEVICES, 0; }
int hipGetDevice(int *device) { return *device = current_device, 0; }
int hipRuntimeGetVersion(int *version) { return *version = 70051831, 0; }
int hipDriverGetVersion(int *version) { return hipRuntimeGetVersion(version); }
int hipGetLastError(void) { return 0; }

const char *hipGetErrorName(int status) {
    switch (status) {
    case 1: return "hipErrorInvalidValue";
    case 2: return "hipErrorOutOfMemory";
    case 9: return "hipErrorInvalidConfiguration";
    case 101: return "hipErrorInvalidDevice";
    case 209: return "hipErrorNoBinaryForGpu";
    case 400: return "hipErrorInvalidHandle";
    case 500: return "hipErrorNotFound";
    case 600: return "hipErrorNotReady";
    case 700: return "hipErrorIllegalAddress";
    case 719: return "hipErrorLaunchFailure";
    case 801: return "hipErrorNotSupported";
    default: return "hipErrorUnknown";
    }
}

const char *hipGetErrorString(int status) { return hipGetErrorName(status) + strlen("hipError"); }

/* CuPy's own compiled kernels register themselves when it is imported. */
void *__hipRegisterFatBinary(void *binary) { return binary; }
void __hipRegisterFunction(void) {}
void __hipUnregisterFatBinary(void) {}

int hipSetDevice(int device) {
    if (device < 0 || device >= DEVICES) return INVALID_DEVICE;
    current_device = device;
    FORWARD();
}

int hipDeviceSynchronize(void) { FORWARD(); }

/* Memory. */

int hipMalloc(Word *address, size_t size) { FETCH(address, size); }
int hipFree(Word address) { FORWARD(address); }
int hipHostMalloc(void **address, size_t size) { return posix_memalign(address, 4096, size) ? 2 : 0; }
int hipHostFree(void *address) { return free(address), 0; }
int hipMemsetAsync(Word address, int value, size_t size, Word stream) { FORWARD(address, value & 255, size, stream); }
int hipMemGetInfo(size_t *free, size_t *total) { *total = MEMORY; FETCH(free); }

int hipMemcpyAsync(Word target, Word source, size_t size, int kind, Word stream) {
    REQUEST(target, source, size, kind, stream);
    if (kind == TO_DEVICE) request.sent = (void *)source, request.sent_size = size;
    if (kind == TO_HOST) request.wanted = (void *)target, request.wanted_size = size;
    return ask(&request);
}

int hipStreamSynchronize(Word stream) { FORWARD(stream); }

int hipMemcpy(Word target, Word source, size_t size, int kind) {
    int status = hipMemcpyAsync(target, source, size, kind, 0);
    return status ? status : hipStreamSynchronize(0);
}

typedef struct {
    int type, device;
    Word device_pointer, host_pointer;
    int is_managed;
    unsigned flags;
} PointerAttributes;

int hipPointerGetAttributes(PointerAttributes *attributes, Word address) {
    REQUEST(address);
    int status = ask(&request);
    if (!status) *attributes = (PointerAttributes){DEVICE_MEMORY, request.results[0], address};
    if (status == INVALID_VALUE) return *attributes = (PointerAttributes){UNREGISTERED, NO_DEVICE}, 0;
    return status;
}

/* Streams and events. */

int hipStreamCreateWithFlags(Word *stream, unsigned flags) { FETCH(stream, flags); }
int hipStreamCreateWithPriority(Word *stream, unsigned flags) { return hipStreamCreateWithFlags(stream, flags); }
int hipStreamDestroy(Word stream) { FORWARD(stream); }
int hipStreamQuery(Word stream) { FORWARD(stream); }
int hipStreamWaitEvent(Word stream, Word event) { FORWARD(stream, event); }
int hipStreamIsCapturing(Word stream, int *status) { return *status = 0; }
int hipEventCreateWithFlags(Word *event, unsigned flags) { FETCH(event, flags); }
int hipEventDestroy(Word event) { FORWARD(event); }
int hipEventRecord(Word event, Word stream) { FORWARD(event, stream); }
int hipEventQuery(Word event) { FORWARD(event); }
int hipEventSynchronize(Word event) { FORWARD(event); }

int hipEventElapsedTime(float *milliseconds, Word start, Word end) {
    REQUEST(start, end);
    int status = ask(&request);
    *milliseconds = (int64_t)request.results[0] / 1e3;
    return status;
}

/* Code. */

int hipModuleLoadData(Word *module, const Elf64_Ehdr *code) {
    if (memcmp(code->e_ident, ELFMAG, SELFMAG)) return INVALID_VALUE;
    REQUEST();
    request.sent = code, request.sent_size = code->e_shoff + code->e_shnum * code->e_shentsize;
    int status = ask(&request);
    *module = request.results[0];
    return status;
}

int hipModuleUnload(Word module) { FORWARD(module); }

int hipModuleGetGlobal(Word *address, size_t *size, Word module, const char *name) {
    REQUEST(module);
    request.sent = name, request.sent_size = strlen(name);
    int status = ask(&request);
    *address = request.results[0], *size = request.results[1];
    return status;
}

/* The sizes of its parameters are those in the code object. It is never freed, as a launch may come too late. */
typedef struct {
    Word handle, count, sizes[MOST_RESULTS - 2];
} Function;

int hipModuleGetFunction(Function **function, Word module, const char *name) {
    REQUEST(module);
    request.sent = name, request.sent_size = strlen(name);
    int status = ask(&request);
    *function = memcpy(malloc(sizeof(Function)), request.results, sizeof(Function));
    return status;
}

int hipFuncGetAttribute(int *value, int attribute, Function *function) { FETCH(value, attribute, function->handle); }

int hipModuleLaunchKernel(Function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, Word stream, void **parameters,
                          void **extra) {
    char packed[4096];
    if (extra || (function->count && !parameters)) return INVALID_VALUE;
    REQUEST(function->handle, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream);
    for (Word index = 0; index < function->count; request.sent_size += function->sizes[index++]) {
        if (!parameters[index] || request.sent_size + function->sizes[index] > sizeof packed) return INVALID_VALUE;
        memcpy(packed + request.sent_size, parameters[index], function->sizes[index]);
    }
    request.sent = packed;
    return ask(&request);
}

/* For the tests: what the card has seen since they last asked, as JSON. */
int mockHipTakeLog(char *text, size_t room) {
    REQUEST();
    request.wanted = text, request.wanted_size = room;
    return ask(&request);
}
