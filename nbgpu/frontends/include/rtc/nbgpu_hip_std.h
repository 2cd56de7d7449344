// hipRTC has a few of `std`'s names built in, which clash with a whole library's. Ours goes by another name.
#pragma once

#undef __local  // libc++ uses the name.

// The compiler knows this one by its true name.
#define _LIBCPP_INITIALIZER_LIST
namespace std {
template <class T> class initializer_list {
    const T *first = nullptr;
    size_t count = 0;

public:
    constexpr size_t size() const { return count; }
    constexpr const T *begin() const { return first; }
    constexpr const T *end() const { return first + count; }
};
}
namespace __nbgpu_std { using ::std::initializer_list; }
#define std __nbgpu_std
