// What PoCL lacks, or does its own way.
#include "showing.h"

static const char *SOURCE =
    "global int counts[5];\n"
    "kernel void sizes(global int *out) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = work_group_reduce_add(1) + counts[i % 5];\n"
    "    if (!i) out[126] = get_max_sub_group_size(), out[127] = get_num_sub_groups();\n"
    "}\n"
    "kernel void relay(global atomic_int *turn) {\n"
    "    if (get_sub_group_local_id()) return;\n"
    "    while (atomic_load(turn) != 3 - get_sub_group_id()) {}\n"
    "    atomic_fetch_add(turn, 1);\n"
    "}\n"
    "kernel void negate(read_write image2d_t picture) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imagei(picture, at, -read_imagei(picture, at));\n"
    "}\n";

static int got[128];
static cl_mem out;

static cl_kernel built(const char *name, const char *options, cl_mem argument) {
    cl_program program = from_text(SOURCE);
    clBuildProgram(program, 0, NULL, options, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    clSetKernelArg(kernel, 0, sizeof argument, &argument);
    return kernel;
}

static void run(cl_kernel kernel, int dimensions, size_t *size, size_t *group) {
    printf("%d", clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, size, group, NO_EVENTS));
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof got, got, NO_EVENTS);
}

static void features(void) {
    static cl_name_version names[64];
    static char source[1 << 13];
    size_t size;
    clGetDeviceInfo(device, CL_DEVICE_OPENCL_C_FEATURES, sizeof names, names, &size);
    for (int i = 0; i < size / sizeof *names; i++)
        sprintf(source + strlen(source), "#ifndef %s\n#error\n#endif\n", names[i].name);
    printf("features %d %d\n", size > 0, clBuildProgram(from_text(source), 0, NULL, "-cl-std=CL3.0", NULL, NULL));
}

// PoCL truncates a colour, and misses these mistakes or has other codes for them.
static void by_the_specification(void) {
    cl_mem grey = IMAGE(0, FORMAT(CL_LUMINANCE, CL_UNORM_INT8), NULL, CL_MEM_OBJECT_IMAGE1D, 1);
    unsigned char pixel;
    clEnqueueFillImage(queue, grey, (float[]){0.25f, 0, 0, 1}, SIZES(0, 0, 0), SIZES(1, 1, 1), NO_EVENTS);
    clEnqueueReadImage(queue, grey, CL_TRUE, SIZES(0, 0, 0), SIZES(1, 1, 1), 0, 0, &pixel, NO_EVENTS);
    printf("pixel %d\ncodes %d", pixel, clGetImageInfo(out, CL_IMAGE_WIDTH, sizeof text, text, NULL));
    IMAGE(0, FORMAT(CL_R, CL_FLOAT), NULL, CL_MEM_OBJECT_IMAGE2D, 1 << 20, 3), printf(" %d", status);
    IMAGE(0, FORMAT(CL_FLOAT, CL_R), NULL, CL_MEM_OBJECT_IMAGE2D, 4, 3), printf(" %d", status);
    IMAGE(0, FORMAT(CL_R, CL_FLOAT), NULL, CL_MEM_OBJECT_IMAGE1D_BUFFER, 129, .buffer = out), printf(" %d", status);
    printf(" %d", clEnqueueReadImage(queue, grey, CL_TRUE, SIZES(0, 0, 0), SIZES(1, 1, 1), 0, 1, &pixel, NO_EVENTS));
    clCreateImage3D(context, 0, FORMAT(CL_R, CL_FLOAT), 4, 4, 1, 0, 0, NULL, &status), printf(" %d", status);
    clCreateSampler(context, CL_FALSE, CL_FILTER_LINEAR, CL_ADDRESS_CLAMP, &status), printf(" %d\n", status);
}

int main(void) {
    start();
    out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof got, got, NULL);
    cl_kernel sizes = built("sizes", "-cl-std=CL3.0", out);
    for (size_t group = 8; group <= 72; group += 64) {
        run(sizes, 1, SIZES(100), &group);
        printf(" groups %d %d sub-groups %d %d\n", got[0], got[99],
               got[126] == ASK(size_t, clGetKernelSubGroupInfo, sizes, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 8, &group),
               got[127] == ASK(size_t, clGetKernelSubGroupInfo, sizes, NULL, CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, 8, &group));
    }
    for (size_t count = 3; count <= 33; count += 30)
        printf("local size %zu\n", ASK(size_t, clGetKernelSubGroupInfo, sizes, device, CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT, 8, &count));
    cl_program program = ASK(cl_program, clGetKernelInfo, sizes, CL_KERNEL_PROGRAM);
    printf("variables %zu\n", ASK(size_t, clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE));

    // Two rows of two pixels, five apart, in the buffer.
    cl_mem picture = IMAGE(0, FORMAT(CL_R, CL_SIGNED_INT32), NULL, CL_MEM_OBJECT_IMAGE2D, 2, 2, 0, 0, 20, .buffer = out);
    run(built("negate", "-cl-std=CL3.0", picture), 2, SIZES(2, 2), NULL);
    for (int i = 0; i < 8; i++) printf(" %d", got[i]);
    puts("");
    run(built("sizes", "-cl-std=CL2.0 -cl-uniform-work-group-size", out), 1, SIZES(100), SIZES(8));
    puts("");
    // Each sub-group waits for the next.
    clEnqueueFillBuffer(queue, out, &(int){0}, 4, 0, 4, NO_EVENTS);
    run(built("relay", "-cl-std=CL3.0", out), 1, SIZES(128), SIZES(128));
    printf(" progress %d %d\n", ASK(cl_bool, clGetDeviceInfo, device, CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS), got[0]);
    cl_program old = from_text("kernel void k(global int *out) { *out = sub_group_reduce_add(1); }");
    clBuildProgram(old, 0, NULL, NULL, NULL, NULL);
    cl_kernel sum = clCreateKernel(old, "k", NULL);
    clSetKernelArg(sum, 0, sizeof out, &out);
    run(sum, 1, SIZES(20), SIZES(20)), printf(" in 1.2: %d ", got[0]), run(sum, 1, SIZES(21), SIZES(20)), puts("");
    features(), by_the_specification();
}
