// Images and samplers. Prints only what OpenCL's specification fixes, so that any driver prints the same.
#include "showing.h"

#define BYTES FORMAT(CL_RGBA, CL_UNSIGNED_INT8)
#define CORNER SIZES(0, 0, 0)

static const char *SOURCE =
    "kernel void mirror(read_only image2d_t from, sampler_t how, write_only image2d_t to) {\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1));\n"
    "    write_imageui(to, at, read_imageui(from, how, (int2)(4 - at.x, at.y)).wzyx);\n"
    "}\n"
    "kernel void gather(image3d_t a, image2d_array_t b, image1d_array_t c, global uint *out) {\n"
    "    int i = get_global_id(0);\n"
    "    out[i] = read_imageui(a, (int4)(i, 2, 1, 0)).x << 16 | read_imageui(b, (int4)(i, 1, 1, 0)).y << 8 |\n"
    "             read_imageui(c, (int2)(i, 2)).z;\n"
    "}\n";

static unsigned char bytes[1024], used[1024], got[1024];
static cl_program program;

static void digest(const char *name, const unsigned char *values) {
    unsigned long sum = 0;
    for (int i = 0; i < sizeof got; i++) sum = sum * 31 + values[i];
    printf("%s: %d %d %d %d %lu\n", name, values[0], values[1], values[2], values[3], sum);
}

static void show(const char *name, cl_mem image, size_t *region) {
    memset(got, 0, sizeof got);
    printf("%d ", clEnqueueReadImage(queue, image, CL_TRUE, CORNER, region, 0, 0, got, NO_EVENTS));
    digest(name, got);
}

static void every_kind(void) {
    struct { cl_image_desc about; size_t size[3]; } kinds[] = {
        {{CL_MEM_OBJECT_IMAGE1D, 4}, {4, 1, 1}},
        {{CL_MEM_OBJECT_IMAGE2D, 4, 3, 0, 0, 32}, {4, 3, 1}},
        {{CL_MEM_OBJECT_IMAGE3D, 4, 3, 2, 0, 32, 128}, {4, 3, 2}},
        {{CL_MEM_OBJECT_IMAGE2D_ARRAY, 4, 3, 0, 2, 32, 128}, {4, 3, 2}},
        {{CL_MEM_OBJECT_IMAGE1D_ARRAY, 4, 0, 0, 3}, {4, 3, 1}},
    };
    for (int uses = 0; uses < 2; uses++) {
        cl_mem images[5], out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof got, bytes, NULL);
        for (int i = 0; i < 5; i++) {
            cl_mem_flags flags = uses ? CL_MEM_USE_HOST_PTR : CL_MEM_COPY_HOST_PTR;
            cl_mem image = images[i] = clCreateImageWithProperties(context, NULL, flags, BYTES, &kinds[i].about, bytes, NULL);
            printf("%x", ASK(cl_uint, clGetMemObjectInfo, image, CL_MEM_TYPE));
            for (int name = CL_IMAGE_ELEMENT_SIZE; name <= CL_IMAGE_ARRAY_SIZE; name++)
                if (uses || name > CL_IMAGE_SLICE_PITCH) printf(" %zu", ASK(size_t, clGetImageInfo, image, name));
            show(" pixels", image, kinds[i].size);
        }
        cl_kernel gather = clCreateKernel(program, "gather", NULL);
        for (int i = 0; i < 4; i++) clSetKernelArg(gather, i, sizeof out, i < 3 ? &images[2 + i] : &out);
        SHOW(clEnqueueNDRangeKernel(queue, gather, 1, NULL, SIZES(4), NULL, NO_EVENTS));
        clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof got, got, NO_EVENTS), digest("gathered", got);
    }
}

static void fills(void) {
    cl_uint orders[] = {CL_R, CL_RGBA, CL_BGRA};
    for (int i = 0; i < 3; i++)
        for (cl_uint type = CL_SNORM_INT8; type <= CL_FLOAT; type++) {
            int is_byte = type == CL_SNORM_INT8 || type == CL_UNORM_INT8 || type == CL_SIGNED_INT8 || type == CL_UNSIGNED_INT8;
            if ((type > CL_UNORM_INT16 && type < CL_SIGNED_INT8) || (orders[i] == CL_BGRA && !is_byte)) continue;
            cl_mem image = IMAGE(CL_MEM_COPY_HOST_PTR, FORMAT(orders[i], type), bytes, CL_MEM_OBJECT_IMAGE2D, 4, 3);
            void *colour = type >= CL_SIGNED_INT8 && type < CL_HALF_FLOAT ? (void *)(int[]){7, 300, 70000, -200}
                                                                          : (float[]){0.875f, -0.75f, 2, 0.625f};
            printf("%x %x %d ", orders[i], type, clEnqueueFillImage(queue, image, colour, CORNER, SIZES(2, 2, 1), NO_EVENTS));
            show("filled", image, SIZES(4, 3, 1));
            clReleaseMemObject(image);
        }
}

static void commands(cl_mem flat, cl_mem deep) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 256, bytes + 9, NULL);
    cl_event events[7];
    size_t row, slice;
    SHOW(clEnqueueWriteImage(queue, deep, CL_TRUE, SIZES(1, 1, 0), SIZES(2, 2, 2), 12, 48, bytes + 5, 0, NULL, events));
    SHOW(clEnqueueCopyImage(queue, flat, deep, SIZES(2, 0, 0), SIZES(0, 1, 1), SIZES(2, 2, 1), 0, NULL, events + 1));
    SHOW(clEnqueueCopyImageToBuffer(queue, deep, buffer, SIZES(1, 0, 0), SIZES(3, 2, 2), 8, 0, NULL, events + 2));
    SHOW(clEnqueueCopyBufferToImage(queue, buffer, flat, 4, SIZES(0, 1, 0), SIZES(3, 2, 1), 0, NULL, events + 3));
    SHOW(clEnqueueFillImage(queue, deep, (int[]){1, 2, 3, 4}, SIZES(3, 2, 0), SIZES(1, 1, 2), 0, NULL, events + 4));
    unsigned char *mapped = clEnqueueMapImage(queue, deep, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, SIZES(1, 1, 0),
                                              SIZES(2, 2, 2), &row, &slice, 0, NULL, events + 5, NULL);
    printf("%d %d\n", mapped[slice + row + 4]++, ASK(cl_uint, clGetMemObjectInfo, deep, CL_MEM_MAP_COUNT));
    SHOW(clEnqueueUnmapMemObject(queue, deep, mapped, NO_EVENTS));
    SHOW(clEnqueueReadImage(queue, deep, CL_TRUE, SIZES(1, 0, 0), SIZES(3, 3, 2), 20, 80, got, 0, NULL, events + 6));
    digest("with pitches", got), show("flat", flat, SIZES(4, 3, 1)), show("deep", deep, SIZES(4, 3, 2));
    for (int i = 0; i < 7; i++) printf("%x\n", ASK(cl_uint, clGetEventInfo, events[i], CL_EVENT_COMMAND_TYPE));

    cl_mem line = IMAGE(0, BYTES, NULL, CL_MEM_OBJECT_IMAGE1D_BUFFER, 16, .buffer = buffer);
    printf("%d\n", ASK(cl_mem, clGetImageInfo, line, CL_IMAGE_BUFFER) == buffer);
    SHOW(clEnqueueWriteImage(queue, line, CL_TRUE, SIZES(1, 0, 0), SIZES(2, 1, 1), 0, 0, bytes, NO_EVENTS));
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 256, got, NO_EVENTS), digest("its buffer", got);

    cl_mem grey = IMAGE(CL_MEM_HOST_NO_ACCESS, FORMAT(CL_R, CL_FLOAT), NULL, CL_MEM_OBJECT_IMAGE2D, 4, 3);
    SHOW(clEnqueueReadImage(queue, flat, CL_TRUE, SIZES(1, 0, 0), SIZES(4, 3, 1), 0, 0, got, NO_EVENTS));
    SHOW(clEnqueueReadImage(queue, flat, CL_TRUE, CORNER, SIZES(4, 3, 0), 0, 0, got, NO_EVENTS));
    SHOW(clEnqueueReadImage(queue, flat, CL_TRUE, CORNER, SIZES(4, 3, 1), 0, 0, NULL, NO_EVENTS));
    SHOW(clEnqueueReadImage(queue, grey, CL_TRUE, CORNER, SIZES(4, 3, 1), 0, 0, got, NO_EVENTS));
    SHOW(clEnqueueReadImage(queue, buffer, CL_TRUE, CORNER, SIZES(4, 1, 1), 0, 0, got, NO_EVENTS));
    SHOW(clEnqueueCopyImage(queue, flat, grey, CORNER, CORNER, SIZES(1, 1, 1), NO_EVENTS));
    SHOW(clEnqueueCopyImage(queue, flat, flat, CORNER, SIZES(1, 1, 0), SIZES(2, 2, 1), NO_EVENTS));
    SHOW(clEnqueueCopyImageToBuffer(queue, flat, buffer, CORNER, SIZES(4, 3, 1), 240, NO_EVENTS));
    SHOW(clEnqueueCopyBuffer(queue, flat, buffer, 0, 0, 4, NO_EVENTS));
    SHOW(clEnqueueFillImage(queue, flat, NULL, CORNER, SIZES(1, 1, 1), NO_EVENTS));
    MADE(clEnqueueMapImage(queue, deep, CL_TRUE, CL_MAP_READ, CORNER, SIZES(1, 1, 1), &row, NULL, NO_EVENTS, &status));
}

static void creation(void) {
    cl_image_format formats[256];
    cl_uint count, found = 0;
    SHOW(clGetSupportedImageFormats(context, CL_MEM_READ_WRITE, CL_MEM_OBJECT_IMAGE2D, 256, formats, &count));
    for (int i = 0; i < count; i++) found += formats[i].image_channel_order == CL_RGBA;
    printf("%d of RGBA\n", found);
    SHOW(clGetSupportedImageFormats(context, 0, CL_MEM_OBJECT_IMAGE2D, 0, formats, NULL));
    MADE(IMAGE(0, NULL, NULL, CL_MEM_OBJECT_IMAGE2D, 4, 3));
    MADE(IMAGE(0, BYTES, bytes, CL_MEM_OBJECT_IMAGE2D, 4, 3));
    MADE(IMAGE(CL_MEM_COPY_HOST_PTR, BYTES, NULL, CL_MEM_OBJECT_IMAGE2D, 4, 3));
    MADE(IMAGE(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, BYTES, NULL, CL_MEM_OBJECT_IMAGE2D, 4, 3));
    MADE(clCreateImage(context, 0, BYTES, NULL, NULL, &status));
    MADE(clCreateSamplerWithProperties(context, (cl_sampler_properties[]){CL_SAMPLER_CONTEXT, 1, 0}, &status));
    MADE(clCreateSamplerWithProperties(context, (cl_sampler_properties[]){CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0}, &status));
    SHOW(clRetainSampler(made));
    printf("%x\n", ASK(cl_uint, clGetSamplerInfo, made, CL_SAMPLER_REFERENCE_COUNT));
    for (int name = CL_SAMPLER_NORMALIZED_COORDS; name <= CL_SAMPLER_FILTER_MODE; name++)
        printf("%x\n", ASK(cl_uint, clGetSamplerInfo, made, name));
    SHOW(clReleaseSampler(made));
    SHOW(clReleaseSampler(NULL));
}

static void launches(cl_mem flat) {
    cl_kernel mirror = clCreateKernel(program, "mirror", NULL);
    cl_sampler edge = clCreateSampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, NULL);
    cl_mem to = clCreateImage2D(context, CL_MEM_USE_HOST_PTR, BYTES, 4, 3, 32, used, NULL);
    for (int i = 0; i < 3; i++)
        printf("%s %x %x\n", TEXT(clGetKernelArgInfo, mirror, i, CL_KERNEL_ARG_TYPE_NAME),
               ASK(cl_uint, clGetKernelArgInfo, mirror, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER),
               ASK(cl_uint, clGetKernelArgInfo, mirror, i, CL_KERNEL_ARG_ACCESS_QUALIFIER));
    SHOW(clSetKernelArg(mirror, 0, 4, &flat));
    SHOW(clSetKernelArg(mirror, 1, 4, &edge));
    clSetKernelArg(mirror, 0, sizeof flat, &flat), clSetKernelArg(mirror, 1, sizeof edge, &edge);
    clSetKernelArg(mirror, 2, sizeof to, &to);
    SHOW(clEnqueueNDRangeKernel(queue, mirror, 2, NULL, SIZES(4, 3), NULL, NO_EVENTS));
    size_t row;
    unsigned char *mapped = clEnqueueMapImage(queue, to, CL_TRUE, CL_MAP_READ, CORNER, SIZES(4, 3, 1), &row, NULL, NO_EVENTS, NULL);
    printf("%d %zu ", mapped == used, row), digest("mirrored", used);
    SHOW(clEnqueueUnmapMemObject(queue, to, mapped, NO_EVENTS));
}

int main(void) {
    start();
    for (int i = 0; i < sizeof bytes; i++) bytes[i] = i * 7 + i / 32;
    SHOW(clBuildProgram(program = from_text(SOURCE), 0, NULL, "-cl-kernel-arg-info", NULL, NULL));
    SHOW(ASK(cl_bool, clGetDeviceInfo, device, CL_DEVICE_IMAGE_SUPPORT));
    cl_mem flat = clCreateImage2D(context, CL_MEM_COPY_HOST_PTR, BYTES, 4, 3, 0, bytes, NULL);
    cl_mem deep = clCreateImage3D(context, CL_MEM_COPY_HOST_PTR, BYTES, 4, 3, 2, 0, 0, bytes + 3, NULL);
    every_kind(), fills(), creation(), commands(flat, deep), launches(flat);
    return clFinish(queue);
}
