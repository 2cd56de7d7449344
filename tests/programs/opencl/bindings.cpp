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
    try {
        queue.enqueueReadBuffer(to, CL_TRUE, 16, 32, y.data()); // HERE
    } catch (const cl::Error &error) {
        std::printf("%s %d\n", error.what(), error.err());
    }
}
