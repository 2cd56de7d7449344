#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int status;

static void start(void) {
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL);
    context = clCreateContext((cl_context_properties[]){CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0}, 1,
                              &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
}

static cl_program from_text(const char *text) { return clCreateProgramWithSource(context, 1, &text, NULL, &status); }

static cl_program from_file(const char *name) {
    static char text[1 << 12];
    FILE *file = fopen(name, "r");
    size_t length = fread(text, 1, sizeof text, file);
    fclose(file);
    return clCreateProgramWithSource(context, 1, (const char *[]){text}, &length, &status);
}
