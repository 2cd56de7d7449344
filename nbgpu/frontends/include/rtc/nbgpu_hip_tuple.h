// A structured binding looks for these in the true `std`.
#pragma once
#include <array>
#include <tuple>

#undef std
namespace std {
template <class T> struct tuple_size;
template <size_t I, class T> struct tuple_element;
#define __NBGPU_BINDS(parameters, ...) \
    template <parameters> struct tuple_size<__VA_ARGS__> : __nbgpu_std::tuple_size<__VA_ARGS__> {}; \
    template <size_t I, parameters> struct tuple_element<I, __VA_ARGS__> : __nbgpu_std::tuple_element<I, __VA_ARGS__> {};
#define __NBGPU_SIZED class T, size_t N
__NBGPU_BINDS(class... T, __nbgpu_std::tuple<T...>)
__NBGPU_BINDS(class... T, const __nbgpu_std::tuple<T...>)
__NBGPU_BINDS(__NBGPU_SIZED, __nbgpu_std::array<T, N>)
__NBGPU_BINDS(__NBGPU_SIZED, const __nbgpu_std::array<T, N>)
}
#define std __nbgpu_std
