/* OpenCL's functions. opencl_api/server.py is the other end.
 *
 * All their parameters are integers or pointers, and none has more than fourteen. So each passes on fourteen words,
 * and the server knows how many of them mean something, and how many bits of each. */

/* What to do before asking again: a callback, which may make calls of its own; or else a pause for another thread. */
typedef struct { long goes_on; void (*callback)(long, long, long); long a, b, c; } Sequel;

static long call_opencl(const char *name, long *words, long count) {
    if (channel < 0 || in_call) { /* A forked child has no device. Some of these return pointers, so none may return. */
        fprintf(stderr, "%s cannot be called from a forked child, or from a callback of CUDA's\n", name);
        abort();
    }
    Sequel next = {0};
    words[0] = (long)&next;
    long result = call(name, words, count);
    while (next.goes_on) {
        next.goes_on = 0;
        if (next.callback) next.callback(next.a, next.b, next.c);
        else usleep(500);
        result = call("clResume", words, 1);
    }
    return result;
}

/* Weak, so that a program can bring a loader of its own. */
#define WITH_ROOM(name, room) \
    __attribute__((weak)) long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, \
                                    long k, long l, long m, long n) { \
        return call_opencl(#name, (long[]){0, room, a, b, c, d, e, f, g, h, i, j, k, l, m, n}, 16); \
    }
#define WITH_ARRAY(name, pointer) WITH_ROOM(name, __nbgpu_room((const char *)pointer, -1))
#define API(name) WITH_ROOM(name, -1)

WITH_ARRAY(clCreateBuffer, d) WITH_ARRAY(clCreateBufferWithProperties, e) WITH_ARRAY(clEnqueueReadBuffer, f)
WITH_ARRAY(clEnqueueWriteBuffer, f) WITH_ARRAY(clEnqueueReadBufferRect, k) WITH_ARRAY(clEnqueueWriteBufferRect, k)
WITH_ARRAY(clCreateImage, e) WITH_ARRAY(clCreateImageWithProperties, f) WITH_ARRAY(clCreateImage2D, g)
WITH_ARRAY(clCreateImage3D, i) WITH_ARRAY(clEnqueueReadImage, h) WITH_ARRAY(clEnqueueWriteImage, h)

API(clBuildProgram) API(clCloneKernel) API(clCompileProgram) API(clCreateCommandQueue)
API(clCreateCommandQueueWithProperties) API(clCreateContext) API(clCreateContextFromType)
API(clCreateEventFromGLsyncKHR_t) API(clCreateFromGLBuffer) API(clCreateFromGLBuffer_t) API(clCreateFromGLRenderbuffer)
API(clCreateFromGLRenderbuffer_t) API(clCreateFromGLTexture) API(clCreateFromGLTexture2D) API(clCreateFromGLTexture2D_t)
API(clCreateFromGLTexture3D) API(clCreateFromGLTexture3D_t) API(clCreateFromGLTexture_t) API(clCreateKernel)
API(clCreateKernelsInProgram) API(clCreatePipe) API(clCreateProgramWithBinary) API(clCreateProgramWithBuiltInKernels)
API(clCreateProgramWithIL) API(clCreateProgramWithSource) API(clCreateSampler) API(clCreateSamplerWithProperties)
API(clCreateSubBuffer) API(clCreateSubDevices) API(clCreateUserEvent) API(clEnqueueAcquireGLObjects)
API(clEnqueueAcquireGLObjects_t) API(clEnqueueBarrier) API(clEnqueueBarrierWithWaitList) API(clEnqueueCopyBuffer)
API(clEnqueueCopyBufferRect) API(clEnqueueCopyBufferToImage) API(clEnqueueCopyImage) API(clEnqueueCopyImageToBuffer)
API(clEnqueueFillBuffer) API(clEnqueueFillImage) API(clEnqueueMapBuffer) API(clEnqueueMapImage) API(clEnqueueMarker)
API(clEnqueueMarkerWithWaitList) API(clEnqueueMigrateMemObjects) API(clEnqueueNDRangeKernel) API(clEnqueueNativeKernel)
API(clEnqueueReleaseGLObjects) API(clEnqueueReleaseGLObjects_t) API(clEnqueueSVMFree) API(clEnqueueSVMMap)
API(clEnqueueSVMMemFill) API(clEnqueueSVMMemcpy) API(clEnqueueSVMMigrateMem) API(clEnqueueSVMUnmap) API(clEnqueueTask)
API(clEnqueueUnmapMemObject) API(clEnqueueWaitForEvents) API(clFinish) API(clFlush) API(clGetCommandQueueInfo)
API(clGetContextInfo) API(clGetDeviceAndHostTimer) API(clGetDeviceIDs) API(clGetDeviceInfo) API(clGetEventInfo)
API(clGetEventProfilingInfo) API(clGetExtensionFunctionAddress) API(clGetExtensionFunctionAddressForPlatform)
API(clGetGLContextInfoKHR_t) API(clGetGLObjectInfo) API(clGetGLObjectInfo_t) API(clGetGLTextureInfo)
API(clGetGLTextureInfo_t) API(clGetHostTimer) API(clGetImageInfo) API(clGetKernelArgInfo) API(clGetKernelInfo)
API(clGetKernelSubGroupInfo) API(clGetKernelSubGroupInfoKHR) API(clGetKernelWorkGroupInfo) API(clGetMemObjectInfo)
API(clGetPipeInfo) API(clGetPlatformIDs) API(clGetPlatformInfo) API(clGetProgramBuildInfo) API(clGetProgramInfo)
API(clGetSamplerInfo) API(clGetSupportedGLTextureFormatsINTEL_t) API(clGetSupportedImageFormats) API(clLinkProgram)
API(clReleaseCommandQueue) API(clReleaseContext) API(clReleaseDevice) API(clReleaseEvent) API(clReleaseKernel)
API(clReleaseMemObject) API(clReleaseProgram) API(clReleaseSampler) API(clRetainCommandQueue) API(clRetainContext)
API(clRetainDevice) API(clRetainEvent) API(clRetainKernel) API(clRetainMemObject) API(clRetainProgram)
API(clRetainSampler) API(clSVMAlloc) API(clSVMFree) API(clSetContextDestructorCallback)
API(clSetDefaultDeviceCommandQueue) API(clSetEventCallback) API(clSetKernelArg) API(clSetKernelArgSVMPointer)
API(clSetKernelExecInfo) API(clSetMemObjectDestructorCallback) API(clSetProgramReleaseCallback)
API(clSetProgramSpecializationConstant) API(clSetUserEventStatus) API(clUnloadCompiler) API(clUnloadPlatformCompiler)
API(clWaitForEvents)
