// As waits.cu, for OpenCL.
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define N 256
#define BYTES (N * sizeof(float))
#define CASE(name) if (!strcmp(argv[1], #name))
#define MEND(...) if (argc > 2) { __VA_ARGS__; }

const char *source = "kernel void fill(global float *x) { x[get_global_id(0)] = 1; }\n"
                     "kernel void add(global const float *x, global float *y) { y[get_global_id(0)] += x[get_global_id(0)]; }\n";
float host[N], other[N];
void CL_CALLBACK show(cl_event event, cl_int status, void *data) { printf("%g\n", host[0]); }

int main(int argc, char **argv) {
    cl_device_id device;
    clGetDeviceIDs(NULL, CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue p = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_command_queue q = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue loose = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel fill = clCreateKernel(program, "fill", NULL), add = clCreateKernel(program, "add", NULL);
    cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
    cl_mem b = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
    clSetKernelArg(fill, 0, sizeof a, &a), clSetKernelArg(add, 0, sizeof a, &a), clSetKernelArg(add, 1, sizeof b, &b);
    size_t all = N, half = N / 2;
    cl_event done;

    CASE(two_queues) { // plain
        clEnqueueNDRangeKernel(p, fill, 1, NULL, &all, NULL, 0, NULL, NULL); // first
        clFlush(p);
        MEND(clFinish(p))
        clEnqueueNDRangeKernel(q, add, 1, NULL, &all, NULL, 0, NULL, NULL); // second
    }
    CASE(blocking_read_in_another_queue) { // plain
        clEnqueueNDRangeKernel(p, fill, 1, NULL, &all, NULL, 0, NULL, NULL); // first
        MEND(clFinish(p))
        clEnqueueReadBuffer(q, a, CL_TRUE, 0, BYTES, host, 0, NULL, NULL); // second
    }
    CASE(out_of_order) { // plain
        clEnqueueWriteBuffer(loose, a, CL_FALSE, 0, BYTES, host, 0, NULL, NULL); // first
        MEND(clEnqueueBarrierWithWaitList(loose, 0, NULL, NULL))
        clEnqueueNDRangeKernel(loose, add, 1, NULL, &all, NULL, 0, NULL, NULL); // second
    }
    CASE(marker_is_no_barrier) { // plain
        clEnqueueFillBuffer(loose, a, host, 4, 0, BYTES, 0, NULL, NULL); // first
        clEnqueueMarkerWithWaitList(loose, 0, NULL, NULL);
        MEND(clEnqueueBarrierWithWaitList(loose, 0, NULL, NULL))
        clEnqueueCopyBuffer(loose, a, b, 0, 0, BYTES, 0, NULL, NULL); // second
    }
    CASE(read_not_awaited) {
        clEnqueueReadBuffer(p, a, CL_FALSE, 0, BYTES, host, 0, NULL, NULL); // first
        MEND(clFinish(p))
        printf("%g\n", host[9]); // second
    }
    CASE(source_changed) {
        clEnqueueWriteBuffer(p, a, CL_FALSE, 0, BYTES, host, 0, NULL, NULL); // first
        MEND(clFinish(p))
        memset(host, 1, BYTES); // second
    }
    CASE(source_freed) {
        float *array = calloc(N, sizeof(float));
        clEnqueueWriteBuffer(p, a, CL_FALSE, 0, BYTES, array, 0, NULL, NULL); // first
        MEND(clFinish(p))
        free(array); // second
    }
    CASE(map_not_awaited) {
        float *mapped = clEnqueueMapBuffer(p, a, CL_FALSE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL); // first
        MEND(clFinish(p))
        printf("%g\n", mapped[0]); // second
    }
    CASE(unmap_in_another_queue) { // plain
        float *mapped = clEnqueueMapBuffer(p, a, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, NULL);
        mapped[3] = 4;
        clEnqueueUnmapMemObject(p, a, mapped, 0, NULL, NULL); // first
        MEND(clFinish(p))
        clEnqueueNDRangeKernel(q, add, 1, NULL, &all, NULL, 0, NULL, NULL); // second
    }
    CASE(hosts_own_array) {
        cl_mem own = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, BYTES, other, NULL);
        clSetKernelArg(fill, 0, sizeof own, &own);
        clEnqueueNDRangeKernel(p, fill, 1, NULL, &all, NULL, 0, NULL, NULL); // first
        MEND(clFinish(p))
        printf("%g\n", other[5]); // second
    }
    CASE(time_too_early) { // plain
        cl_ulong end;
        clEnqueueNDRangeKernel(p, fill, 1, NULL, &all, NULL, 0, NULL, &done); // first
        MEND(clWaitForEvents(1, &done))
        printf("%d\n", clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL)); // second
    }

    // Clean.
    CASE(wait_lists) {
        cl_event added;
        clEnqueueNDRangeKernel(p, fill, 1, NULL, &all, NULL, 0, NULL, &done);
        clEnqueueNDRangeKernel(loose, add, 1, NULL, &all, NULL, 1, &done, &added);
        clEnqueueReadBuffer(loose, b, CL_TRUE, 0, BYTES, host, 1, &added, NULL), printf("%g\n", host[0]);
    }
    CASE(halves) {
        clEnqueueNDRangeKernel(p, fill, 1, NULL, &half, NULL, 0, NULL, NULL);
        clEnqueueWriteBuffer(q, a, CL_FALSE, BYTES / 2, BYTES / 2, host, 0, NULL, NULL), host[N / 2] = 1;
    }
    CASE(event_of_a_marker) {
        clEnqueueReadBuffer(loose, a, CL_FALSE, 0, BYTES, host, 0, NULL, NULL);
        clEnqueueReadBuffer(loose, b, CL_FALSE, 0, BYTES, other, 0, NULL, NULL);
        clEnqueueMarkerWithWaitList(loose, 0, NULL, &done), clWaitForEvents(1, &done);
        printf("%g\n", host[0] + other[0]);
    }
    CASE(asks_until_complete) {
        clEnqueueReadBuffer(p, a, CL_FALSE, 0, BYTES, host, 0, NULL, &done), clFlush(p);
        for (cl_int status = CL_QUEUED; status != CL_COMPLETE;)
            clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
        printf("%g\n", host[0]);
    }
    CASE(held_back_by_the_host) {
        cl_event ready = clCreateUserEvent(context, NULL);
        clEnqueueWriteBuffer(p, a, CL_FALSE, 0, BYTES, host, 1, &ready, &done);
        clEnqueueNDRangeKernel(q, add, 1, NULL, &all, NULL, 1, &done, NULL);
        host[3] = 6, clSetUserEventStatus(ready, CL_COMPLETE);
    }
    CASE(callback) {
        clEnqueueReadBuffer(p, a, CL_FALSE, 0, BYTES, host, 0, NULL, &done);
        clSetEventCallback(done, CL_COMPLETE, show, NULL);
    }
    clFinish(p), clFinish(q), clFinish(loose);
    clEnqueueReadBuffer(p, b, CL_TRUE, 0, BYTES, host, 0, NULL, NULL);
    printf("%g\n", host[3]);
}
