// Its argument picks one. It never looks at a status, but for the last line.
#include "common.h"

static const char *QUOTED =
    "__kernel void k(__global int *x) {\n"
    "    x[0] = missing;\n" // quoted
    "}\n";

static cl_program program;

static void launch(const char *name, cl_mem x, size_t offset, size_t size, size_t group) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    if (x) clSetKernelArg(kernel, 0, sizeof x, &x);
    if (!strcmp(name, "tile")) clSetKernelArg(kernel, 1, group, NULL);
    status = clEnqueueNDRangeKernel(queue, kernel, 1, &offset, &size, &group, 0, NULL, NULL); // launch
}

int main(int argc, char **argv) {
    int *heap = malloc(16), host[64];
    start();
    program = from_file("faulty.cl");
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel store = clCreateKernel(program, "store", NULL);
    cl_mem x = clCreateBuffer(context, 0, 256, NULL, NULL); // buffer
    cl_mem part = clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, (size_t[]){128, 32}, NULL);
    cl_mem gone = clCreateBuffer(context, 0, 256, NULL, NULL);
    clSetKernelArg(store, 0, sizeof gone, &gone);
    clReleaseMemObject(gone); // release
    cl_event gate = clCreateUserEvent(context, NULL);
    int *mapped = clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL);
    clEnqueueUnmapMemObject(queue, x, mapped, 0, NULL, NULL);
#define CASE(name) if (!strcmp(argv[1], #name))
    CASE(none) launch("store", x, 0, 64, 8), clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 256, host, 0, NULL, NULL);
    CASE(out_of_bounds) launch("store", x, 0, 72, 8), status = clFinish(queue);
    CASE(out_of_the_part) launch("store", part, 0, 16, 8), status = clFinish(queue);
    CASE(out_by_an_offset) launch("store", x, 1, 64, 8), status = clFinish(queue);
    CASE(local_in_elements) launch("tile", x, 0, 8, 8), status = clFinish(queue);
    CASE(large_group) launch("square", x, 0, 64, 8), status = clFinish(queue);
    CASE(none_with_that_group) launch("square", x, 0, 64, 4), status = clFinish(queue);
    CASE(spin) launch("spin", x, 0, 1, 1);
    CASE(race) launch("clash", x, 0, 64, 64);
    CASE(unwritten) launch("add", x, 0, 64, 64);
    CASE(no_wait) launch("speak", x, 0, 1, 1);
    CASE(uneven) for (int i = 0; i < 3; i++) launch("store", x, 0, 60, 8);
    CASE(unset) launch("store", NULL, 0, 8, 8);
    CASE(quoted) status = clBuildProgram(from_text(QUOTED), 0, NULL, NULL, NULL, NULL);
    CASE(cascade) clBuildProgram(program = from_text(QUOTED), 0, NULL, NULL, NULL, NULL), launch("k", x, 0, 1, 1);
    CASE(wild) status = clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 4, (void *)-8, 0, NULL, NULL); // wild
    CASE(wild_result) clGetPlatformIDs(1, (void *)-8, NULL); // wild_result
    CASE(made) status = clBuildProgram(from_text(strcat(strcpy((char *)host, "\nint a = "), "b;")), 0, NULL, NULL, NULL, NULL); // made
    CASE(version) status = clBuildProgram(from_text("global int count;"), 0, NULL, NULL, NULL, NULL); // version
    CASE(option) status = clBuildProgram(from_text(QUOTED), 0, NULL, "-cl-nv-verbose", NULL, NULL); // option
    CASE(name) clCreateKernel(program, "stor", &status); // name
    CASE(host_array) status = clSetKernelArg(store, 0, sizeof heap, &heap); // host_array
    CASE(no_ampersand) status = clSetKernelArg(store, 0, sizeof x, x); // no_ampersand
    CASE(released_argument) status = clEnqueueTask(queue, store, 0, NULL, NULL); // released_argument
    CASE(released_twice) status = clReleaseMemObject(gone); // released_twice
    CASE(wrong_object) status = clFinish((cl_command_queue)context); // wrong_object
    CASE(long_for_buffer) status = clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, 256, host, 0, NULL, NULL); // long_for_buffer
    CASE(long_for_heap) status = clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 32, heap, 0, NULL, NULL); // long_for_heap
    CASE(for_ever) status = clWaitForEvents(1, &gate); // for_ever
    cl_image_format grey = {CL_R, CL_FLOAT};
    size_t corner[3] = {0};
    CASE(image_format) clCreateImage2D(context, 0, &(cl_image_format){CL_RGB, CL_FLOAT}, 4, 4, 0, NULL, &status); // image_format
    CASE(image_for_heap) clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, &grey, 4, 4, 0, heap, &status); // image_for_heap
#define IMAGE(flags) clCreateImage2D(context, flags, &grey, 4, 4, 0, NULL, NULL)
    CASE(region_in_bytes) status = clEnqueueReadImage(queue, IMAGE(0), CL_TRUE, corner, (size_t[]){16, 4, 1}, 0, 0, host, 0, NULL, NULL); // region_in_bytes
    CASE(image_for_buffer) status = clSetKernelArg(store, 0, sizeof x, &(cl_mem){IMAGE(0)}); // image_for_buffer
    CASE(image_access) status = clSetKernelArg(clCreateKernel(program, "paint", NULL), 0, sizeof x, &(cl_mem){IMAGE(CL_MEM_READ_ONLY)}); // image_access
    CASE(out_of_the_image) launch("paint", IMAGE(0), 0, 5, 1), status = clFinish(queue);
    CASE(svm) status = clSVMAlloc(context, 0, 64, 0) != NULL; // svm
    CASE(as_pointer) ((int *)x)[3] = 1; // as_pointer
    CASE(after_unmap) status = *mapped; // after_unmap
    printf("%d\n", status);
}
