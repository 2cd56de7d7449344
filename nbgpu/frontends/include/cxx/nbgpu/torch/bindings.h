// PYBIND11_MODULE and TORCH_LIBRARY: each notes what its body defines, and Python makes the functions.
#pragma once
#pragma clang system_header

namespace __nbgpu::torch {
// Gives false if the arguments do not fit.
using Callable = std::function<bool(const Value &arguments, Value &result)>;

// Gives its number and its types, as Python is told them.
Value keep(Callable callable, Value parameter_types, const std::string &result_type);
void define(Value definition);
int at_start(void (*body)());

template <class F, class R, class... A> Value exported_as(F function, std::function<R(A...)> *) {
    auto callable = [function](const Value &arguments, Value &result) mutable {
        using Arguments = CastParts<std::tuple<decltype(CastOf<A>::from(arguments))...>, A...>;
        if (!Arguments::fits(arguments)) return false;
        auto held = Arguments::from(arguments);
        auto call = [&](auto &...each) -> R { return function(static_cast<A>(each)...); };
        if constexpr (std::is_void_v<R>) std::apply(call, held);
        else result = Value(std::apply(call, held));
        return true;
    };
    return keep(callable, std::vector<std::string>{CastOf<A>::name()...}, CastOf<R>::name());
}
template <class F> Value exported(F function) {
    return exported_as(function, (decltype(std::function(function)) *)nullptr);
}
}

namespace pybind11 {
struct arg {
    explicit arg(const char *name) : name(name) {}
    arg operator=(__NBGPU_VALUE value) const {
        arg changed = *this;
        return changed.fallback.emplace(value), changed;
    }
    arg noconvert(bool = true) const { return *this; }
    arg none(bool = true) const { return *this; }
    const char *name;
    std::optional<__nbgpu::torch::Value> fallback;
};
inline namespace literals {
inline arg operator""_a(const char *name, size_t) { return arg(name); }
}
constexpr std::nullopt_t none() { return std::nullopt; }

// The extension has a process of its own, and so no part in Python's lock.
struct [[maybe_unused]] gil_scoped_release {};
struct [[maybe_unused]] gil_scoped_acquire {};
template <class...> struct call_guard {};
struct kw_only {};
struct pos_only {};
enum class return_value_policy { automatic, take_ownership, copy, move, reference, reference_internal };

template <class... A> struct __overload_cast {
    template <class R> constexpr auto operator()(R (*function)(A...)) const { return function; }
};
template <class... A> constexpr __overload_cast<A...> overload_cast;

class module_ {
    using Value = __nbgpu::torch::Value;
    struct Attribute {
        std::string path;
        void operator=(const Value &value) const { __nbgpu::torch::define({"attribute", path, value}); }
    };
    struct Extras {
        std::string doc;
        Value parameters = Value(__nbgpu::torch::Kind::List);
        void add(const char *text) { doc = text; }
        void add(const arg &one) { parameters.add(one.fallback ? Value{one.name, *one.fallback} : Value{one.name}); }
        template <class Other> void add(const Other &) {}
    };
    std::string prefix_;

  public:
    template <class F, class... E> module_ &def(const char *name, F function, const E &...given) {
        Extras extras;
        (extras.add(given), ...);
        __nbgpu::torch::define({"function", prefix_ + name, __nbgpu::torch::exported(function), extras.doc, extras.parameters});
        return *this;
    }
    Attribute attr(const char *name) const { return {prefix_ + name}; }
    Attribute doc() const { return attr("__doc__"); }
    module_ def_submodule(const char *name, const char *text = "") const {
        module_ inner;
        inner.prefix_ = prefix_ + name + ".";
        return inner.doc() = text, inner;
    }
};
using module = module_;
}
namespace py = pybind11;

namespace c10 {
enum class DispatchKey { CPU, CUDA, Meta, CompositeExplicitAutograd, CompositeImplicitAutograd, CatchAll };
}
namespace at {
enum class Tag { pt2_compliant_tag, needs_fixed_stride_order, flexible_layout, pointwise };
}

namespace torch {
template <class F> F wrap_pybind_function(F function) { return function; }

class Library {
    const char *space_, *key_;

  public:
    Library(const char *space, const char *key) : space_(space), key_(key) {}
    Library &def(const std::string &schema, std::initializer_list<Tag> = {}) {
        return __nbgpu::torch::define({"schema", space_, schema, nullopt}), *this;
    }
    template <class F> Library &def(const std::string &name_or_schema, F function) {
        return __nbgpu::torch::define({"schema", space_, name_or_schema, __nbgpu::torch::exported(function)}), *this;
    }
    template <class F> Library &impl(const char *name, F function) {
        return __nbgpu::torch::define({"kernel", space_, name, key_, __nbgpu::torch::exported(function)}), *this;
    }
    template <class F> Library &impl(const char *name, DeviceType type, F function) {
        return Library(space_, type == kCUDA ? "CUDA" : "CPU").impl(name, function), *this;
    }
    template <class F> Library &impl(const char *name, DispatchKey key, F function) {
        const char *keys[] = {"CPU", "CUDA", "Meta", "CompositeExplicitAutograd", "", ""};
        return Library(space_, keys[(int)key]).impl(name, function), *this;
    }
    Library &set_python_module(const char *, const char * = "") { return *this; }
};
}

#define __NBGPU_AT_START(body, Parameter, m, ...) \
    static void body(Parameter &); \
    static const int C10_CONCATENATE(body, _is_noted) = __nbgpu::torch::at_start([] { \
        Parameter defined{__VA_ARGS__}; \
        body(defined); \
    }); \
    void body(Parameter &m)
#define __NBGPU_BODY C10_CONCATENATE(__nbgpu_definitions, __COUNTER__)
#define PYBIND11_MODULE(name, m, ...) __NBGPU_AT_START(__NBGPU_BODY, pybind11::module_, m)
#define TORCH_LIBRARY(space, m) __NBGPU_AT_START(__NBGPU_BODY, torch::Library, m, #space, "")
#define TORCH_LIBRARY_FRAGMENT(space, m) __NBGPU_AT_START(__NBGPU_BODY, torch::Library, m, #space, "")
#define TORCH_LIBRARY_IMPL(space, key, m) __NBGPU_AT_START(__NBGPU_BODY, torch::Library, m, #space, #key)
#define TORCH_FN(...) (__VA_ARGS__)
