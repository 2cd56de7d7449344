// Element types, scalars and lists.
#pragma once
#pragma clang system_header

// Each type's name, PyTorch's number for it, and its size. compat/torch/values.py has the same numbers.
#define __NBGPU_DTYPES(X) \
    X(Byte, 0, 1) X(Char, 1, 1) X(Short, 2, 2) X(Int, 3, 4) X(Long, 4, 8) X(Half, 5, 2) X(Float, 6, 4) X(Double, 7, 8) \
    X(ComplexHalf, 8, 4) X(ComplexFloat, 9, 8) X(ComplexDouble, 10, 16) X(Bool, 11, 1) X(BFloat16, 15, 2) \
    X(Float8_e5m2, 23, 1) X(Float8_e4m3fn, 24, 1) X(Float8_e5m2fnuz, 25, 1) X(Float8_e4m3fnuz, 26, 1) \
    X(UInt16, 27, 2) X(UInt32, 28, 4) X(UInt64, 29, 8)

namespace c10 {
using std::make_optional, std::nullopt, std::nullopt_t, std::optional, std::string_view;

#define _X(name, number, size) name = number,
enum class ScalarType : int8_t { __NBGPU_DTYPES(_X) Undefined = -1 };
#undef _X
#define _X(name, number, size) constexpr ScalarType k##name = ScalarType::name;
__NBGPU_DTYPES(_X)
#undef _X

const char *toString(ScalarType type);
size_t elementSize(ScalarType type);
bool isFloatingType(ScalarType type);
bool isComplexType(ScalarType type);
bool isIntegralType(ScalarType type, bool include_bool);
std::ostream &operator<<(std::ostream &stream, ScalarType type);

template <class T> struct CppTypeToScalarType {
    static_assert(!sizeof(T *), "no tensor has elements of this type, so PyTorch would not link this: write "
                                "`at::Half`, `at::BFloat16` or `int64_t`, or cast what `data_ptr()` gives");
};
namespace impl {
template <ScalarType> struct ScalarTypeToCPPType;
template <ScalarType S> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<S>::type;
}
#define _X(name, T) \
    template <> struct CppTypeToScalarType<T> : std::integral_constant<ScalarType, k##name> {}; \
    template <> struct impl::ScalarTypeToCPPType<k##name> { using type = T; };
_X(Byte, uint8_t) _X(Char, int8_t) _X(Short, int16_t) _X(Int, int) _X(Long, int64_t) _X(Half, Half) _X(Float, float)
_X(Double, double) _X(Bool, bool) _X(BFloat16, BFloat16) _X(UInt16, uint16_t) _X(UInt32, uint32_t) _X(UInt64, uint64_t)
#undef _X

class Scalar {
  public:
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    Scalar(T value) : type_(std::is_same_v<T, bool> ? kBool : std::is_integral_v<T> ? kLong : kDouble), value_(value) {}
    Scalar(Half value) : Scalar((float)value) {}
    Scalar(BFloat16 value) : Scalar((float)value) {}
    Scalar() : Scalar(0) {}

    template <class T> T to() const { return (T)(std::conditional_t<std::is_arithmetic_v<T>, T, float>)value_; }
    float toFloat() const { return to<float>(); }
    double toDouble() const { return to<double>(); }
    int toInt() const { return to<int>(); }
    int64_t toLong() const { return to<int64_t>(); }
    bool toBool() const { return to<bool>(); }
    ScalarType type() const { return type_; }
    bool isFloatingPoint() const { return type_ == kDouble; }
    bool isBoolean() const { return type_ == kBool; }
    bool isIntegral(bool include_bool) const { return isIntegralType(type_, include_bool); }

  private:
    ScalarType type_;
    long double value_;  // It holds any int64_t or double exactly.
};
std::ostream &operator<<(std::ostream &stream, const Scalar &scalar);

template <class T> class ArrayRef {
  public:
    using value_type = T;
    using iterator = const T *;
    using const_iterator = const T *;

    constexpr ArrayRef() = default;
    constexpr ArrayRef(const T &one) : data_(&one), size_(1) {}
    constexpr ArrayRef(const T *data, size_t size) : data_(data), size_(size) {}
    constexpr ArrayRef(const T *begin, const T *end) : data_(begin), size_(end - begin) {}
    constexpr ArrayRef(const std::initializer_list<T> &items) : ArrayRef(items.begin(), items.size()) {}
    ArrayRef(const std::vector<T> &items) : ArrayRef(items.data(), items.size()) {}
    template <size_t N> constexpr ArrayRef(const std::array<T, N> &items) : ArrayRef(items.data(), N) {}
    template <size_t N> constexpr ArrayRef(const T (&items)[N]) : ArrayRef(&items[0], N) {}

    constexpr const T *data() const { return data_; }
    constexpr size_t size() const { return size_; }
    constexpr bool empty() const { return !size_; }
    constexpr iterator begin() const { return data_; }
    constexpr iterator end() const { return data_ + size_; }
    constexpr iterator cbegin() const { return begin(); }
    constexpr iterator cend() const { return end(); }
    auto rbegin() const { return std::make_reverse_iterator(end()); }
    auto rend() const { return std::make_reverse_iterator(begin()); }
    const T &at(size_t index) const {
        TORCH_CHECK_INDEX(index < size_, "ArrayRef: invalid index Index = ", (int64_t)index, "; Length = ", size_);
        return data_[index];
    }
    const T &operator[](size_t index) const { return at(index); }  // PyTorch's would read what lies beyond.
    const T &front() const { return at(0); }
    const T &back() const { return at(size_ - 1); }
    ArrayRef slice(size_t start, size_t count) const {
        TORCH_CHECK(start <= size_ && count <= size_ - start, "ArrayRef: invalid slice of ", size_, " items");
        return ArrayRef(data_ + start, count);
    }
    ArrayRef slice(size_t start) const { return slice(start, size_ - start); }
    std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
    bool equals(ArrayRef other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

    friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }
    friend bool operator!=(ArrayRef a, ArrayRef b) { return !a.equals(b); }
    friend std::ostream &operator<<(std::ostream &stream, ArrayRef list) {
        stream << "[";
        for (const T &item : list) stream << (&item == list.begin() ? "" : ", ") << item;
        return stream << "]";
    }

  private:
    const T *data_ = nullptr;
    size_t size_ = 0;
};
using IntArrayRef = ArrayRef<int64_t>;
using IntList = IntArrayRef;
template <class T, unsigned = 0> using SmallVector = std::vector<T>;
using DimVector = std::vector<int64_t>;

template <class I> std::vector<I> irange(int64_t begin, I end) {
    std::vector<I> numbers(std::max<int64_t>((int64_t)end - begin, 0));
    std::iota(numbers.begin(), numbers.end(), (I)begin);
    return numbers;
}
template <class I> std::vector<I> irange(I end) { return irange(0, end); }
int64_t maybe_wrap_dim(int64_t dim, int64_t count);
}

namespace caffe2 {
// What `dtype()` gives.
class TypeMeta {
  public:
    explicit TypeMeta(c10::ScalarType type = c10::ScalarType::Undefined) : type_(type) {}
    template <class T> static TypeMeta Make() { return TypeMeta(c10::CppTypeToScalarType<T>::value); }
    template <class T> bool Match() const { return *this == Make<T>(); }
    c10::ScalarType toScalarType() const { return type_; }
    size_t itemsize() const { return elementSize(type_); }
    std::string_view name() const;

#define _X(op) \
    friend bool operator op(TypeMeta a, TypeMeta b) { return a.type_ op b.type_; } \
    friend bool operator op(TypeMeta a, c10::ScalarType b) { return a.type_ op b; } \
    friend bool operator op(c10::ScalarType a, TypeMeta b) { return a op b.type_; }
    _X(==) _X(!=)
#undef _X
    friend std::ostream &operator<<(std::ostream &stream, TypeMeta type) { return stream << type.name(); }

  private:
    c10::ScalarType type_;
};
}

namespace c10 {
inline ScalarType typeMetaToScalarType(caffe2::TypeMeta type) { return type.toScalarType(); }
inline caffe2::TypeMeta scalarTypeToTypeMeta(ScalarType type) { return caffe2::TypeMeta(type); }
}
namespace at {
using namespace c10;
}
namespace torch {
using Dtype = ScalarType;
constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;
}

#define _X(T, bits, least, most, step, infinite) \
    template <> struct std::numeric_limits<T> : std::numeric_limits<float> { \
        static constexpr int digits = bits; \
        static constexpr T min() { return T(least, T::from_bits()); } \
        static constexpr T max() { return T(most, T::from_bits()); } \
        static constexpr T lowest() { return T(most | 0x8000, T::from_bits()); } \
        static constexpr T epsilon() { return T(step, T::from_bits()); } \
        static constexpr T infinity() { return T(infinite, T::from_bits()); } \
        static constexpr T quiet_NaN() { return T(0x7FFF, T::from_bits()); } \
    }; \
    inline std::ostream &operator<<(std::ostream &stream, T value) { return stream << (float)value; } \
    __NBGPU_DEVICE_FN T atomicAdd(T *address, T value) { return gpuAtomicAdd(address, value); }
_X(c10::Half, 11, 0x0400, 0x7BFF, 0x1400, 0x7C00)
_X(c10::BFloat16, 8, 0x0080, 0x7F7F, 0x3C00, 0x7F80)
#undef _X
