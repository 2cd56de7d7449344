// The AT_DISPATCH macros: a lambda is compiled once for each type, which it knows as `scalar_t`.
#pragma once
#pragma clang system_header

#define AT_DISPATCH_SWITCH(type, name, ...) \
    [&] { \
        const at::ScalarType __type = type; \
        switch (__type) { \
            __VA_ARGS__ \
        default: __nbgpu::torch::fail("NotImplementedError", c10::str('"', name, "\" not implemented for '", __type, "'")); \
        } \
    }()
#define AT_PRIVATE_CASE_TYPE_USING_HINT(type, alias, ...) \
    case type: { \
        using alias [[maybe_unused]] = c10::impl::ScalarTypeToCPPTypeT<type>; \
        return __VA_ARGS__(); \
    }
#define AT_DISPATCH_CASE(type, ...) AT_PRIVATE_CASE_TYPE_USING_HINT(type, scalar_t, __VA_ARGS__)
#define AT_DISPATCH_INDEX_TYPES(type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_PRIVATE_CASE_TYPE_USING_HINT(at::kInt, index_t, __VA_ARGS__) \
                                   AT_PRIVATE_CASE_TYPE_USING_HINT(at::kLong, index_t, __VA_ARGS__))

#define __NBGPU_CASES(a, b, ...) AT_DISPATCH_CASE(a, __VA_ARGS__) AT_DISPATCH_CASE(b, __VA_ARGS__)
#define AT_DISPATCH_CASE_FLOATING_TYPES(...) __NBGPU_CASES(at::kDouble, at::kFloat, __VA_ARGS__)
#define AT_DISPATCH_CASE_REDUCED_FLOATING_TYPES(...) __NBGPU_CASES(at::kHalf, at::kBFloat16, __VA_ARGS__)
#define AT_DISPATCH_CASE_INTEGRAL_TYPES(...) \
    __NBGPU_CASES(at::kByte, at::kChar, __VA_ARGS__) __NBGPU_CASES(at::kInt, at::kLong, __VA_ARGS__) \
    AT_DISPATCH_CASE(at::kShort, __VA_ARGS__)
#define AT_DISPATCH_CASE_ALL_TYPES(...) \
    AT_DISPATCH_CASE_INTEGRAL_TYPES(__VA_ARGS__) AT_DISPATCH_CASE_FLOATING_TYPES(__VA_ARGS__)

#define __NBGPU_DISPATCH(set, type, name, ...) AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set##_TYPES(__VA_ARGS__))
#define __NBGPU_DISPATCH1(set, a, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set##_TYPES(__VA_ARGS__) AT_DISPATCH_CASE(a, __VA_ARGS__))
#define __NBGPU_DISPATCH2(set, a, b, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set##_TYPES(__VA_ARGS__) __NBGPU_CASES(a, b, __VA_ARGS__))
#define __NBGPU_DISPATCH3(set, a, b, c, type, name, ...) \
    AT_DISPATCH_SWITCH(type, name, AT_DISPATCH_CASE_##set##_TYPES(__VA_ARGS__) __NBGPU_CASES(a, b, __VA_ARGS__) \
                                   AT_DISPATCH_CASE(c, __VA_ARGS__))

#define AT_DISPATCH_FLOATING_TYPES(...) __NBGPU_DISPATCH(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND(...) __NBGPU_DISPATCH1(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND2(...) __NBGPU_DISPATCH2(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND3(...) __NBGPU_DISPATCH3(FLOATING, __VA_ARGS__)
#define AT_DISPATCH_FLOATING_TYPES_AND_HALF(...) __NBGPU_DISPATCH1(FLOATING, at::kHalf, __VA_ARGS__)
#define AT_DISPATCH_REDUCED_FLOATING_TYPES(...) __NBGPU_DISPATCH(REDUCED_FLOATING, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES(...) __NBGPU_DISPATCH(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND(...) __NBGPU_DISPATCH1(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_INTEGRAL_TYPES_AND2(...) __NBGPU_DISPATCH2(INTEGRAL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES(...) __NBGPU_DISPATCH(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND(...) __NBGPU_DISPATCH1(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND2(...) __NBGPU_DISPATCH2(ALL, __VA_ARGS__)
#define AT_DISPATCH_ALL_TYPES_AND3(...) __NBGPU_DISPATCH3(ALL, __VA_ARGS__)
