// Devices, and the options of a new tensor.
#pragma once
#pragma clang system_header

namespace c10 {
enum class DeviceType : int8_t { CPU, CUDA };
enum class Layout : int8_t { Strided };
enum class MemoryFormat : int8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA;
constexpr Layout kStrided = Layout::Strided;
using DeviceIndex = int8_t;

class Device {
  public:
    using Type = DeviceType;
    Device(DeviceType type, DeviceIndex index = -1) : type_(type), index_(index) {}
    Device(const std::string &name);

    DeviceType type() const { return type_; }
    DeviceIndex index() const { return index_; }
    bool has_index() const { return index_ >= 0; }
    bool is_cuda() const { return type_ == kCUDA; }
    bool is_cpu() const { return type_ == kCPU; }
    std::string str() const;
    bool operator==(const Device &other) const { return type_ == other.type_ && index_ == other.index_; }
    bool operator!=(const Device &other) const { return !(*this == other); }

  private:
    DeviceType type_;
    DeviceIndex index_;
};
inline std::ostream &operator<<(std::ostream &stream, const Device &device) { return stream << device.str(); }
inline std::ostream &operator<<(std::ostream &stream, DeviceType type) { return stream << Device(type); }

struct TensorOptions {
    TensorOptions() = default;
    TensorOptions(ScalarType type) : dtype_(type) {}
    TensorOptions(caffe2::TypeMeta type) : dtype_(type.toScalarType()) {}
    TensorOptions(Device device) : device_(device) {}
    TensorOptions(DeviceType type, DeviceIndex index = -1) : device_(Device(type, index)) {}
    TensorOptions(MemoryFormat format) : memory_format_(format) {}
    TensorOptions(Layout) {}

#define _X(name, T) \
    TensorOptions name(std::optional<T> value) const { \
        TensorOptions changed = *this; \
        return changed.name##_ = value, changed; \
    } \
    bool has_##name() const { return name##_.has_value(); } \
    std::optional<T> name##_;
    _X(dtype, ScalarType) _X(device, Device) _X(requires_grad, bool) _X(pinned_memory, bool)
    _X(memory_format, MemoryFormat)
#undef _X
    TensorOptions dtype(caffe2::TypeMeta type) const { return dtype(type.toScalarType()); }
    template <class T> TensorOptions dtype() const { return dtype(CppTypeToScalarType<T>::value); }
    TensorOptions device(DeviceType type, DeviceIndex index) const { return device(Device(type, index)); }
    TensorOptions device(const std::string &name) const { return device(Device(name)); }
    TensorOptions device(const char *name) const { return device(Device(name)); }
    TensorOptions device_index(DeviceIndex index) const { return device(kCUDA, index); }
    TensorOptions layout(Layout) const { return *this; }

    caffe2::TypeMeta dtype() const { return caffe2::TypeMeta(dtype_.value_or(kFloat)); }
    Device device() const { return device_.value_or(kCPU); }
    Layout layout() const { return kStrided; }
    bool requires_grad() const { return requires_grad_.value_or(false); }
    bool pinned_memory() const { return pinned_memory_.value_or(false); }
};
std::ostream &operator<<(std::ostream &stream, const TensorOptions &options);

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions dtype(caffe2::TypeMeta type) { return type; }
template <class T> TensorOptions dtype() { return CppTypeToScalarType<T>::value; }
inline TensorOptions device(Device device) { return device; }
inline TensorOptions layout(Layout layout) { return layout; }
inline TensorOptions memory_format(MemoryFormat format) { return format; }
inline TensorOptions requires_grad(bool wanted = true) { return TensorOptions().requires_grad(wanted); }
}

namespace at {
// What `type()` gives, which older extensions use.
struct DeprecatedTypeProperties : TensorOptions {
    bool is_cuda() const { return device().is_cuda(); }
    ScalarType scalarType() const { return *dtype_; }
    TensorOptions options() const { return *this; }
    operator ScalarType() const { return *dtype_; }
    std::string toString() const { return str(is_cuda() ? "CUDA" : "CPU", *dtype_, "Type"); }
    bool operator==(const DeprecatedTypeProperties &other) const { return toString() == other.toString(); }
    bool operator!=(const DeprecatedTypeProperties &other) const { return !(*this == other); }
};
inline std::ostream &operator<<(std::ostream &stream, const DeprecatedTypeProperties &type) {
    return stream << type.toString();
}
}
