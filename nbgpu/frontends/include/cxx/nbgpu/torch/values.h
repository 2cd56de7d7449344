// What passes between an extension and Python. compat/torch/values.py is the other end.
#pragma once
#pragma clang system_header

namespace __nbgpu::torch {
enum class Kind {
    None, Bool, Int, Float, Text, Tensor, List, Tuple, Dict, Dtype, Device, Options, Slice, Ellipsis, Format, Braces
};

struct Value {
    Kind kind;
    int64_t number = 0;  // Or a float's bits.
    std::string text;
    at::Tensor tensor;
    std::vector<Value> items;

    Value();  // `{}`, which is an empty list or no value, as the parameter wants.
    explicit Value(Kind kind, int64_t number = 0);
    Value(Kind kind, std::initializer_list<Value> items);
    Value(const Value &);
    Value(Value &&) noexcept;
    Value &operator=(const Value &);
    Value &operator=(Value &&) noexcept;
    ~Value();

    template <class T, std::enable_if_t<std::is_convertible_v<T, int64_t> && std::is_enum_v<T>, int> = 0>
    Value(T number) : Value(Kind::Int, number) {}
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0> Value(T number) : Value(c10::Scalar(number)) {}
    Value(c10::Half number) : Value((float)number) {}
    Value(c10::BFloat16 number) : Value((float)number) {}
    Value(const c10::Scalar &number);
    Value(std::string_view text);
    Value(const char *text) : Value(std::string_view(text)) {}
    Value(const std::string &text) : Value(std::string_view(text)) {}
    Value(const at::Tensor &tensor);
    Value(c10::ScalarType type) : Value(Kind::Dtype, (int64_t)type) {}
    Value(caffe2::TypeMeta type) : Value(type.toScalarType()) {}
    Value(c10::Device device);
    Value(c10::DeviceType type) : Value(c10::Device(type)) {}
    Value(c10::MemoryFormat format) : Value(Kind::Format, (int64_t)format) {}
    Value(const c10::TensorOptions &options);
    Value(const at::indexing::Slice &slice);
    Value(at::indexing::EllipsisIndexType) : Value(Kind::Ellipsis) {}
    Value(std::nullopt_t) : Value(Kind::None) {}
    Value(std::initializer_list<Value> items);
    template <class T> Value(const std::optional<T> &maybe) : Value(maybe ? Value(*maybe) : Value(Kind::None)) {}
    template <class T> Value(c10::ArrayRef<T> list) : Value(Kind::List) { add_all(list); }
    template <class T> Value(const std::vector<T> &list) : Value(Kind::List) { add_all(list); }
    template <class T, size_t N> Value(const std::array<T, N> &list) : Value(Kind::List) { add_all(list); }
    template <class T, size_t N, class = std::enable_if_t<!std::is_same_v<T, char>>>
    Value(const T (&list)[N]) : Value(Kind::List) { add_all(list); }
    template <class K, class V> Value(const std::map<K, V> &pairs) : Value(Kind::Dict) { add_all(pairs); }
    template <class K, class V> Value(const std::unordered_map<K, V> &pairs) : Value(Kind::Dict) { add_all(pairs); }
    template <class A, class B> Value(const std::pair<A, B> &pair) : Value(Kind::Tuple, {pair.first, pair.second}) {}
    template <class... T> Value(const std::tuple<T...> &tuple) : Value(Kind::Tuple) {
        std::apply([&](const auto &...item) { (add(item), ...); }, tuple);
    }

    void add(Value item);
    template <class List> void add_all(const List &list) {
        for (const typename std::iterator_traits<decltype(std::begin(list))>::value_type &item : list) add(item);
    }
    bool is_list() const { return kind == Kind::List || kind == Kind::Tuple; }
    c10::Scalar scalar() const;
};

// `fits` says whether a value can become a T, and `from` makes that, or what a T can refer to. `name` is Python's.
template <class T, class = void> struct Cast {
    static_assert(!sizeof(T *), "nbgpu's stand-in for PyTorch cannot pass this type to or from Python; it has "
                                "tensors, numbers, strings, dtypes and devices, and containers of those");
};
template <class T> using CastOf = Cast<std::decay_t<T>>;

#define _X(T, python, test, ...) \
    { \
        static std::string name() { return python; } \
        static bool fits(const Value &value) { return test; } \
        static T from(const Value &value) { return __VA_ARGS__; } \
    }
#define _IS(what) (value.kind == Kind::what)
#define _IS_NUMBER (_IS(Float) || _IS(Int) || _IS(Bool))
template <class T> struct Cast<T, std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
    _X(T, "int", (_IS(Int) || _IS(Bool)) && (T)value.number == value.number, value.number);
template <class T> struct Cast<T, std::enable_if_t<std::is_floating_point_v<T>>>
    _X(T, "float", _IS_NUMBER, value.scalar().to<T>());
template <> struct Cast<void> _X(void, "None", true, (void)value);
template <> struct Cast<bool> _X(bool, "bool", _IS_NUMBER || _IS(None), !_IS(None) && value.scalar().toBool());
template <> struct Cast<c10::Scalar> _X(c10::Scalar, "Number", _IS_NUMBER, value.scalar());
template <> struct Cast<std::string> _X(std::string, "str", _IS(Text), value.text);
template <> struct Cast<std::string_view> _X(std::string_view, "str", _IS(Text), value.text);
template <> struct Cast<const char *> _X(const char *, "str", _IS(Text), value.text.c_str());
template <> struct Cast<at::Tensor> _X(at::Tensor, "torch.Tensor", _IS(Tensor), value.tensor);
template <> struct Cast<c10::ScalarType> _X(c10::ScalarType, "torch.dtype", _IS(Dtype), (c10::ScalarType)value.number);
template <> struct Cast<c10::Device> _X(c10::Device, "torch.device", _IS(Device), c10::Device(value.text));
template <class T> struct Cast<std::optional<T>>
    _X(std::optional<T>, "Optional[" + Cast<T>::name() + "]", _IS(None) || Cast<T>::fits(value),
       _IS(None) ? std::nullopt : std::optional<T>(Cast<T>::from(value)));
#undef _X
#undef _IS
#undef _IS_NUMBER

template <class T> struct Cast<std::vector<T>> {
    static std::string name() { return "list[" + Cast<T>::name() + "]"; }
    static bool fits(const Value &value) {
        return value.is_list() && std::all_of(value.items.begin(), value.items.end(), Cast<T>::fits);
    }
    static std::vector<T> from(const Value &value) {
        std::vector<T> list;
        for (const Value &item : value.items) list.push_back(Cast<T>::from(item));
        return list;
    }
};
template <class T> struct Cast<c10::ArrayRef<T>> : Cast<std::vector<T>> {};
template <class T, size_t N> struct Cast<std::array<T, N>> : Cast<std::vector<T>> {
    static bool fits(const Value &value) { return value.items.size() == N && Cast<std::vector<T>>::fits(value); }
    static std::array<T, N> from(const Value &value) {
        std::array<T, N> list;
        std::transform(value.items.begin(), value.items.end(), list.begin(), Cast<T>::from);
        return list;
    }
};

template <class Whole, class... T> struct CastParts {
    static std::string name() {
        std::string parts;
        ((parts += (parts.empty() ? "" : ", ") + CastOf<T>::name()), ...);
        return "tuple[" + parts + "]";
    }
    static bool fits(const Value &value) {
        [[maybe_unused]] const Value *item = value.items.data();
        return value.is_list() && value.items.size() == sizeof...(T) && (CastOf<T>::fits(*item++) && ...);
    }
    static Whole from(const Value &value) {
        [[maybe_unused]] const Value *item = value.items.data();
        return Whole{CastOf<T>::from(*item++)...};
    }
};
template <class... T> struct Cast<std::tuple<T...>> : CastParts<std::tuple<T...>, T...> {};
template <class A, class B> struct Cast<std::pair<A, B>> : CastParts<std::pair<A, B>, A, B> {};

template <class Map, class K, class V> struct CastMap {
    static std::string name() { return "dict[" + Cast<K>::name() + ", " + Cast<V>::name() + "]"; }
    static bool fits(const Value &value) {
        return value.kind == Kind::Dict && std::all_of(value.items.begin(), value.items.end(), Cast<std::pair<K, V>>::fits);
    }
    static Map from(const Value &value) {
        auto pairs = Cast<std::vector<std::pair<K, V>>>::from(value);
        return Map(pairs.begin(), pairs.end());
    }
};
template <class K, class V> struct Cast<std::map<K, V>> : CastMap<std::map<K, V>, K, V> {};
template <class K, class V> struct Cast<std::unordered_map<K, V>> : CastMap<std::unordered_map<K, V>, K, V> {};

// Has PyTorch run one of its operators. With a dot before its name, it is a method of the first value.
Value ask(const char *name, std::initializer_list<const Value *> values);
[[noreturn]] void unexpected(const char *name, const std::string &wanted);

template <class Result, class... A> Result operate(const char *name, const A &...arguments) {
    Value result = [&](const auto &...values) { return ask(name, {&values...}); }((const Value &)arguments...);
    if constexpr (std::is_same_v<Result, at::Tensor>)
        if (result.kind == Kind::None) return {};
    if (!Cast<Result>::fits(result)) unexpected(name, Cast<Result>::name());
    return Cast<Result>::from(result);
}
}
