// Streams and guards. An extension sees one device, and an order of its own, in which any stream of PyTorch's is the
// default one.
#pragma once
#pragma clang system_header

namespace __nbgpu::torch {
// As a guard on a GPU, it refuses a device that is not one, or that is not there.
struct Guard {
    Guard() = default;
    explicit Guard(std::optional<c10::Device> device) { set_device(device); }
    explicit Guard(c10::DeviceIndex index) { set_index(index); }
    void set_device(std::optional<c10::Device> device);
    void set_index(c10::DeviceIndex index) { set_device(c10::Device(c10::kCUDA, index)); }
};
}

namespace c10 {
struct DeviceGuard {
    explicit DeviceGuard(optional<Device> = nullopt) {}
};
using OptionalDeviceGuard = DeviceGuard;
}

namespace c10::cuda {
using CUDAGuard = __nbgpu::torch::Guard;
using OptionalCUDAGuard = CUDAGuard;

struct CUDAStream {
    cudaStream_t stream() const { return nullptr; }
    operator cudaStream_t() const { return stream(); }
    void synchronize() const { C10_CUDA_CHECK(cudaStreamSynchronize(stream())); }
    bool query() const { return true; }
    int64_t id() const { return 0; }
    Device device() const { return Device(kCUDA, 0); }
    DeviceIndex device_index() const { return 0; }
};
struct CUDAStreamGuard {
    explicit CUDAStreamGuard(CUDAStream) {}
};
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}

inline DeviceIndex device_count() { return 1; }
inline DeviceIndex current_device() { return 0; }
inline void set_device(DeviceIndex index) { CUDAGuard().set_index(index); }
inline void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
}

namespace at::cuda {
using namespace c10::cuda;
inline bool is_available() { return true; }
inline int64_t getNumGPUs() { return 1; }
inline int warp_size() { return __NBGPU_WARP_SIZE; }
inline cudaDeviceProp *getDeviceProperties(DeviceIndex index) {
    static cudaDeviceProp properties;
    C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, index));
    return &properties;
}
inline cudaDeviceProp *getCurrentDeviceProperties() { return getDeviceProperties(0); }
template <class T> __NBGPU_FN T ATenCeilDiv(T a, T b) { return ceil_div(a, b); }
}

namespace torch::cuda {
using namespace at::cuda;
inline void synchronize(int64_t = -1) { device_synchronize(); }
}
