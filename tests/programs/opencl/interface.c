// Prints only what OpenCL's specification fixes, so that any driver prints the same.
#include "showing.h"
#include <pthread.h>
#include <unistd.h>

#define STATE(event) ASK(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS)

enum { N = 1024, BYTES = N * sizeof(int) };
static const char *OPTIONS = "-I . -D FACTOR=3 -cl-std=CL1.2 -cl-mad-enable -cl-kernel-arg-info";
static int numbers[N], got[N];
static cl_program program;
static cl_kernel scale;
static cl_mem x, y;

static cl_mem buffer(cl_mem_flags flags, void *pointer) { return clCreateBuffer(context, flags, BYTES, pointer, &status); }

static void digest(const char *name, const int *values, int count) {
    unsigned long sum = 0;
    for (int i = 0; i < count; i++) sum = sum * 31 + values[i];
    printf("%s: %d %d %lu\n", name, values[0], values[count - 1], sum);
}

static void show(const char *name, cl_mem memory) {
    size_t size = ASK(size_t, clGetMemObjectInfo, memory, CL_MEM_SIZE);
    clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, size, got, NO_EVENTS);
    digest(name, got, size / sizeof(int));
}

static cl_int run(cl_kernel kernel, cl_mem from, cl_mem to, int n) {
    clSetKernelArg(kernel, 0, sizeof from, &from), clSetKernelArg(kernel, 1, sizeof to, &to);
    clSetKernelArg(kernel, 2, sizeof n, &n);
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, SIZES(n), NULL, NO_EVENTS);
}

static void devices(void) {
    cl_device_id other;
    SHOW(clGetPlatformIDs(0, &platform, NULL));
    SHOW(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &other, NULL));
    SHOW(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &other, NULL));
    SHOW(clGetDeviceInfo(device, CL_DEVICE_NAME, 1, text, NULL));
    SHOW(clGetDeviceInfo(device, 1, sizeof text, text, NULL));
    SHOW(clGetDeviceInfo(NULL, CL_DEVICE_NAME, sizeof text, text, NULL));
    puts(TEXT(clGetPlatformInfo, platform, CL_PLATFORM_PROFILE));
    printf("%.10s\n", TEXT(clGetDeviceInfo, device, CL_DEVICE_VERSION));
    printf("%.12s\n", TEXT(clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_VERSION));
    SHOW(ASK(cl_platform_id, clGetDeviceInfo, device, CL_DEVICE_PLATFORM) == platform);
    SHOW(ASK(cl_uint, clGetDeviceInfo, device, CL_DEVICE_ADDRESS_BITS));
    SHOW(ASK(cl_uint, clGetDeviceInfo, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN));
    // Each answer that is one number has the size of its type.
    for (int name = CL_DEVICE_TYPE; name <= CL_DEVICE_PIPE_SUPPORT; name++) {
        size_t size = 0;
        int varies = name == 0x1033 || name == CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES || // PoCL strays in these two.
                     (name >= CL_DEVICE_NAME && name <= CL_DEVICE_EXTENSIONS) || name == CL_DEVICE_OPENCL_C_VERSION ||
                     name == CL_DEVICE_BUILT_IN_KERNELS || name == CL_DEVICE_PARTITION_PROPERTIES ||
                     name == CL_DEVICE_PARTITION_TYPE || name == CL_DEVICE_IL_VERSION ||
                     (name > CL_DEVICE_NUMERIC_VERSION && name < CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES) ||
                     name == CL_DEVICE_OPENCL_C_ALL_VERSIONS ||
                     (name > CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT && name <= CL_DEVICE_OPENCL_C_FEATURES);
        if (!varies) printf("%x:%d,", name, clGetDeviceInfo(device, name, 0, NULL, &size)), printf("%zu\n", size);
    }
    MADE(clCreateContext(NULL, 0, NULL, NULL, NULL, &status));
    SHOW((clCreateContextFromType(NULL, CL_DEVICE_TYPE_ACCELERATOR, NULL, NULL, &status), status));
    MADE(clCreateCommandQueue(context, device, 1 << 20, &status));
    SHOW(ASK(cl_device_id, clGetContextInfo, context, CL_CONTEXT_DEVICES) == device);
    SHOW(ASK(cl_uint, clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES));
    SHOW(ASK(cl_context, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) == context);
}

static void programs(void) {
    cl_program broken = from_text("__kernel void k() { missing = 1; }");
    MADE(clCreateKernel(broken, "k", &status));
    SHOW(ASK(cl_build_status, clGetProgramBuildInfo, broken, device, CL_PROGRAM_BUILD_STATUS));
    SHOW(clBuildProgram(broken, 0, NULL, "-no-such-option", NULL, NULL));
    SHOW(clBuildProgram(broken, 0, NULL, NULL, NULL, NULL));
    SHOW(ASK(cl_build_status, clGetProgramBuildInfo, broken, device, CL_PROGRAM_BUILD_STATUS));
    SHOW(strstr(TEXT(clGetProgramBuildInfo, broken, device, CL_PROGRAM_BUILD_LOG), "missing") != NULL);
    MADE(clCreateProgramWithSource(context, 0, NULL, NULL, &status));
    program = from_file("kernels.cl");
    SHOW(clBuildProgram(program, 1, &device, OPTIONS, NULL, NULL));
    puts(TEXT(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS));
    puts(TEXT(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES));
    SHOW(ASK(size_t, clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS));
    MADE(clCreateKernel(program, "absent", &status));
    scale = clCreateKernel(program, "scale", NULL);
    SHOW(clBuildProgram(program, 0, NULL, OPTIONS, NULL, NULL));
    cl_kernel all[4];
    SHOW(clCreateKernelsInProgram(program, 3, all, NULL));
    SHOW(clCreateKernelsInProgram(program, 4, all, NULL));
    for (int k = 0; k < 4; k++) {
        puts(TEXT(clGetKernelInfo, all[k], CL_KERNEL_FUNCTION_NAME));
        for (cl_uint i = 0; i < ASK(cl_uint, clGetKernelInfo, all[k], CL_KERNEL_NUM_ARGS); i++) {
            printf("  %s", TEXT(clGetKernelArgInfo, all[k], i, CL_KERNEL_ARG_NAME));
            printf(" %s %x %lu\n", TEXT(clGetKernelArgInfo, all[k], i, CL_KERNEL_ARG_TYPE_NAME),
                   ASK(cl_uint, clGetKernelArgInfo, all[k], i, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
                   ASK(cl_ulong, clGetKernelArgInfo, all[k], i, CL_KERNEL_ARG_TYPE_QUALIFIER));
        }
    }
}

static void buffers(void) {
    MADE(clCreateBuffer(context, 0, 0, NULL, &status));
    MADE(buffer(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, NULL));
    MADE(buffer(CL_MEM_COPY_HOST_PTR, NULL));
    MADE(buffer(CL_MEM_READ_ONLY, numbers));
    MADE(buffer(CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR, numbers));
    x = buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, numbers), y = buffer(0, NULL);
    SHOW(ASK(cl_mem_flags, clGetMemObjectInfo, x, CL_MEM_FLAGS));
    cl_mem counted = buffer(CL_MEM_HOST_NO_ACCESS, NULL);
    clRetainMemObject(counted), clRetainMemObject(counted), clReleaseMemObject(counted);
    SHOW(ASK(cl_uint, clGetMemObjectInfo, counted, CL_MEM_REFERENCE_COUNT));
    SHOW(clEnqueueReadBuffer(queue, counted, CL_TRUE, 0, 4, got, NO_EVENTS));
    SHOW(clEnqueueReadBuffer(queue, x, CL_TRUE, 4, BYTES, got, NO_EVENTS));
    SHOW(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 4, NULL, NO_EVENTS));
    SHOW(clEnqueueReadBuffer(queue, NULL, CL_TRUE, 0, 4, got, NO_EVENTS));
    SHOW(clEnqueueReadBuffer(NULL, x, CL_TRUE, 0, 4, got, NO_EVENTS));
    SHOW(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 4, got, 1, NULL, NULL));
    SHOW(clEnqueueFillBuffer(queue, y, &(int){7}, 4, 0, BYTES, NO_EVENTS));
    SHOW(clEnqueueFillBuffer(queue, y, numbers, 32, 64, 128, NO_EVENTS));
    SHOW(clEnqueueFillBuffer(queue, y, numbers, 3, 0, 6, NO_EVENTS));
    SHOW(clEnqueueFillBuffer(queue, y, numbers, 8, 4, 8, NO_EVENTS));
    SHOW(clEnqueueWriteBuffer(queue, y, CL_FALSE, 400, 40, numbers + 5, NO_EVENTS));
    SHOW(clEnqueueCopyBuffer(queue, x, y, 8, 800, 80, NO_EVENTS));
    SHOW(clEnqueueCopyBuffer(queue, y, y, 0, 40, 80, NO_EVENTS));
    SHOW(clEnqueueCopyBuffer(queue, y, y, 0, 2000, 120, NO_EVENTS));
    SHOW(clEnqueueMigrateMemObjects(queue, 1, &y, 0, NO_EVENTS));
    show("copies", y);

    size_t *region = SIZES(12, 3, 2);
    SHOW(clEnqueueWriteBufferRect(queue, y, CL_TRUE, SIZES(4, 1, 1), SIZES(8, 2, 0), region, 64, 512, 32, 256, numbers, NO_EVENTS));
    SHOW(clEnqueueCopyBufferRect(queue, x, y, SIZES(0, 0, 1), SIZES(4, 0, 3), region, 0, 0, 16, 64, NO_EVENTS));
    SHOW(clEnqueueCopyBufferRect(queue, y, y, SIZES(0, 0, 0), SIZES(16, 0, 0), region, 64, 0, 64, 0, NO_EVENTS));
    SHOW(clEnqueueCopyBufferRect(queue, y, y, SIZES(0, 0, 0), SIZES(8, 1, 0), region, 64, 0, 64, 0, NO_EVENTS));
    SHOW(clEnqueueCopyBufferRect(queue, x, y, SIZES(0, 0, 0), SIZES(0, 0, 0), region, 8, 0, 0, 0, NO_EVENTS));
    SHOW(clEnqueueCopyBufferRect(queue, x, y, SIZES(0, 0, 0), SIZES(0, 0, 0), SIZES(4, 1, 0), 0, 0, 0, 0, NO_EVENTS));
    show("rectangles", y);
    SHOW(clEnqueueReadBufferRect(queue, x, CL_TRUE, SIZES(4, 1, 1), SIZES(0, 1, 0), region, 64, 512, 16, 0, got, NO_EVENTS));
    digest("read", got, N);

    int type = CL_BUFFER_CREATE_TYPE_REGION;
    MADE(clCreateSubBuffer(y, 0, type, SIZES(4, 64), &status));
    MADE(clCreateSubBuffer(y, 0, type, SIZES(128, BYTES), &status));
    MADE(clCreateSubBuffer(x, CL_MEM_READ_WRITE, type, SIZES(0, 64), &status));
    cl_mem from = clCreateSubBuffer(x, 0, type, SIZES(256, 64), NULL), to = clCreateSubBuffer(y, 0, type, SIZES(128, 64), NULL);
    MADE(clCreateSubBuffer(to, 0, type, SIZES(0, 4), &status));
    SHOW(ASK(size_t, clGetMemObjectInfo, to, CL_MEM_OFFSET));
    SHOW(ASK(cl_mem, clGetMemObjectInfo, to, CL_MEM_ASSOCIATED_MEMOBJECT) == y);
    SHOW(run(scale, from, to, 16));
    show("part", to), show("whole", y);

    int *mapped = clEnqueueMapBuffer(queue, to, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8, 16, NO_EVENTS, &status);
    SHOW(ASK(cl_uint, clGetMemObjectInfo, to, CL_MEM_MAP_COUNT));
    digest("mapped", mapped, 4), mapped[1] = -5;
    SHOW(clEnqueueUnmapMemObject(queue, to, mapped + 1, NO_EVENTS));
    SHOW(clEnqueueUnmapMemObject(queue, to, mapped, NO_EVENTS));
    MADE(clEnqueueMapBuffer(queue, y, CL_TRUE, CL_MAP_READ, 4, BYTES, NO_EVENTS, &status));
    show("unmapped", y);

    static _Alignas(128) int own[N];
    cl_mem shared = buffer(CL_MEM_USE_HOST_PTR, own);
    run(scale, x, shared, N);
    mapped = clEnqueueMapBuffer(queue, shared, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 16, 64, NO_EVENTS, &status);
    SHOW(mapped == own + 4);
    digest("own", mapped, 16), mapped[0] = 99;
    clEnqueueUnmapMemObject(queue, shared, mapped, NO_EVENTS);
    run(scale, shared, y, N);
    show("from own", y);
}

static void launches(void) {
    cl_kernel where = clCreateKernel(program, "where", NULL), total = clCreateKernel(program, "total", NULL);
    SHOW(clEnqueueNDRangeKernel(queue, total, 1, NULL, SIZES(8), SIZES(8), NO_EVENTS));
    SHOW(clSetKernelArg(total, 3, sizeof x, &x));
    SHOW(clSetKernelArg(total, 0, 4, &x));
    SHOW(clSetKernelArg(total, 2, 4, &x));
    SHOW(clSetKernelArg(total, 2, 0, NULL));
    SHOW(clSetKernelArg(scale, 2, 8, &(long){1}));
    SHOW(clSetKernelArg(scale, 2, 4, NULL));
    clSetKernelArg(total, 0, sizeof x, &x), clSetKernelArg(total, 1, sizeof y, &y), clSetKernelArg(total, 2, 32, NULL);
    SHOW(clEnqueueNDRangeKernel(queue, total, 0, NULL, SIZES(8), NULL, NO_EVENTS));
    SHOW(clEnqueueNDRangeKernel(queue, total, 1, NULL, SIZES(16), SIZES(16), NO_EVENTS));
    SHOW(clEnqueueNDRangeKernel(queue, scale, 1, NULL, SIZES(10), SIZES(4), NO_EVENTS));
    SHOW(clEnqueueNDRangeKernel(queue, scale, 2, NULL, SIZES(512, 512), SIZES(512, 512), NO_EVENTS));
    SHOW(clEnqueueNDRangeKernel(queue, scale, 1, NULL, SIZES(0), NULL, NO_EVENTS));
    SHOW(clEnqueueNDRangeKernel(queue, total, 1, NULL, SIZES(N), SIZES(8), NO_EVENTS));
    show("totals", y);
    SHOW(run(scale, x, y, 997));
    show("a prime", y);

    size_t offsets[][2] = {{0, 0}, {5, 3}, {1ul << 33, 0}, {0, 0}};
    for (int i = 0; i < 4; i++) {
        clSetKernelArg(where, 0, sizeof y, &y);
        clSetKernelArg(where, 1, 8, &offsets[i][0]), clSetKernelArg(where, 2, 8, &offsets[i][1]);
        SHOW(clEnqueueNDRangeKernel(queue, where, 2, offsets[i], SIZES(32, 16), SIZES(4, 2), NO_EVENTS));
        show("offsets", y);
    }

    cl_kernel values = clCreateKernel(program, "values", NULL);
    struct { float scale; char flag; long shift; } settings = {2.5f, -3, 1000};
    clSetKernelArg(values, 0, sizeof y, &y), clSetKernelArg(values, 1, sizeof settings, &settings);
    clSetKernelArg(values, 2, sizeof(cl_float3), &(cl_float3){{1, 2, 4}}), clSetKernelArg(values, 3, 1, &(char){-1});
    clSetKernelArg(values, 4, sizeof x, &x), clSetKernelArg(values, 5, sizeof x, NULL);
    fflush(stdout);
    status = clEnqueueTask(queue, clCloneKernel(values, NULL), NO_EVENTS) | clFinish(queue);
    SHOW(status);

    size_t size = ASK(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *binary = malloc(size);
    SHOW(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program again = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, NULL);
    SHOW(clBuildProgram(again, 0, NULL, NULL, NULL, NULL));
    SHOW(run(clCreateKernel(again, "scale", NULL), x, y, 997));
    show("from a binary", y);
}

static _Atomic int called;
static void on_event(cl_event event, cl_int state, void *next) {
    called += 1 + state + 10 * (ASK(cl_uint, clGetEventInfo, event, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_FILL_BUFFER);
    clSetUserEventStatus(next, CL_COMPLETE);
}
static void on_end(cl_mem memory, void *digit) { called = called * 10 + (long)digit; }
static void *set_later(void *event) { return usleep(20000), clSetUserEventStatus(event, CL_COMPLETE), NULL; }

static void events(void) {
    cl_event gate = clCreateUserEvent(context, NULL), after = clCreateUserEvent(context, NULL), filled, marker, timed;
    clEnqueueFillBuffer(queue, y, &(int){4}, 4, 0, BYTES, 1, &gate, &filled);
    cl_mem z = buffer(0, NULL), early = buffer(CL_MEM_COPY_HOST_PTR, numbers);
    run(scale, y, z, 997), run(scale, early, y, 997); // Each keeps the arguments that it was enqueued with.
    clReleaseMemObject(early);
    clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker);
    clSetEventCallback(filled, CL_COMPLETE, on_event, after);
    SHOW(STATE(gate));
    SHOW(STATE(marker) > CL_RUNNING && !called);
    SHOW(clSetUserEventStatus(filled, CL_COMPLETE));
    SHOW(clSetUserEventStatus(gate, CL_RUNNING));
    SHOW(clSetUserEventStatus(gate, CL_COMPLETE));
    SHOW(clSetUserEventStatus(gate, CL_COMPLETE));
    SHOW(clWaitForEvents(1, &after) | clWaitForEvents(1, &marker));
    SHOW(called);
    SHOW(STATE(marker));
    SHOW(clWaitForEvents(0, NULL));
    SHOW(clGetEventProfilingInfo(marker, CL_PROFILING_COMMAND_END, 8, text, NULL));
    clEnqueueReadBuffer(queue, z, CL_TRUE, 0, 40, got, NO_EVENTS);
    digest("held back", got, 10), show("second", y);

    pthread_t thread;
    gate = clCreateUserEvent(context, NULL);
    pthread_create(&thread, NULL, set_later, gate);
    SHOW(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, BYTES, got, 1, &gate, NULL));
    digest("after a thread", got, N), pthread_join(thread, NULL);

    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue loose = clCreateCommandQueueWithProperties(context, device, properties, NULL);
    gate = clCreateUserEvent(context, NULL);
    clEnqueueFillBuffer(loose, z, &(int){4}, 4, 0, BYTES, 1, &gate, &filled);
    clEnqueueCopyBuffer(loose, x, y, 0, 0, BYTES, 0, NULL, &timed);
    SHOW(clWaitForEvents(1, &timed)); // It overtakes the fill.
    SHOW(clGetEventProfilingInfo(filled, CL_PROFILING_COMMAND_END, 8, text, NULL));
    cl_ulong times[4];
    for (int i = 0; i < 4; i++) times[i] = ASK(cl_ulong, clGetEventProfilingInfo, timed, CL_PROFILING_COMMAND_QUEUED + i);
    SHOW(0 < times[0] && times[0] <= times[1] && times[1] <= times[2] && times[2] < times[3]);
    clSetUserEventStatus(gate, -1);
    SHOW(clWaitForEvents(1, &filled));
    SHOW(STATE(filled) < 0);

    cl_mem whole = buffer(0, NULL);
    clRetainMemObject(whole);
    called = 0;
    clSetMemObjectDestructorCallback(whole, on_end, (void *)1), clSetMemObjectDestructorCallback(whole, on_end, (void *)2);
    SHOW((clReleaseMemObject(whole), called));
    clReleaseMemObject(whole);
    for (int tries = 0; called < 10 && tries < 5000; tries++) usleep(1000); // A driver may call them from a thread.
    SHOW(called);

    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    SHOW(clEnqueueReadBuffer(clCreateCommandQueue(other, device, 0, NULL), x, CL_TRUE, 0, 4, got, NO_EVENTS));
}

int main(void) {
    for (int i = 0; i < N; i++) numbers[i] = i * i % 251;
    start(), devices(), programs(), buffers(), launches(), events();
    SHOW(clReleaseKernel(scale) | clReleaseProgram(program) | clReleaseCommandQueue(queue) | clReleaseContext(context));
}
