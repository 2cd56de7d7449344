// With OLD, as it was written for the bindings of OpenCL 1.2.
#ifdef OLD
#define __CL_ENABLE_EXCEPTIONS
#include <OpenCL/cl.hpp>
#else
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#endif
#include <cstdio>

const std::string SOURCE = R"(
kernel void twice(global const float *x, global float *y, local float *tile) {
    tile[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = 2 * tile[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void look(read_only image2d_t from, sampler_t how, global float *y) {
    y[get_global_id(0)] = read_imagef(from, how, (float2)(get_global_id(0) * 0.5f, 1)).x;
})";

int main() {
    cl::Context context(CL_DEVICE_TYPE_DEFAULT);
    cl::CommandQueue queue(context, CL_QUEUE_PROFILING_ENABLE);
#ifdef OLD
    cl::Program program(context, cl::Program::Sources(1, std::make_pair(SOURCE.c_str(), SOURCE.size())));
    program.build();
    cl::make_kernel<cl::Buffer, cl::Buffer, cl::LocalSpaceArg> twice(program, "twice");
#else
    cl::Program program(context, SOURCE);
    program.build();
    cl::KernelFunctor<cl::Buffer, cl::Buffer, cl::LocalSpaceArg> twice(program, "twice");
#endif
    std::vector<float> x{1, 2, 3, 4, 5, 6, 7, 8}, y(8);
    cl::Buffer from(context, x.begin(), x.end(), true), to(context, CL_MEM_WRITE_ONLY, 32);
    cl::Event event = twice(cl::EnqueueArgs(queue, cl::NDRange(8), cl::NDRange(4)), from, to, cl::Local(16));
    cl::copy(queue, to, y.begin(), y.end());
    for (float value : y) std::printf("%g ", value);
    std::printf("%d\n", event.getProfilingInfo<CL_PROFILING_COMMAND_END>() > event.getProfilingInfo<CL_PROFILING_COMMAND_START>());
    cl::Image2D image(context, CL_MEM_COPY_HOST_PTR, cl::ImageFormat(CL_R, CL_FLOAT), 4, 2, 0, x.data());
    cl::Sampler sampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR);
    cl::Kernel look(program, "look");
    look.setArg(0, image), look.setArg(1, sampler), look.setArg(2, to);
    queue.enqueueNDRangeKernel(look, cl::NullRange, cl::NDRange(8));
    cl::copy(queue, to, y.begin(), y.end());
    for (float value : y) std::printf("%g ", value);
    std::printf("%zu %x\n", image.getImageInfo<CL_IMAGE_WIDTH>(), sampler.getInfo<CL_SAMPLER_FILTER_MODE>());
    try {
        queue.enqueueReadBuffer(to, CL_TRUE, 16, 32, y.data()); // HERE
    } catch (const cl::Error &error) {
        std::printf("%s %d\n", error.what(), error.err());
    }
}
