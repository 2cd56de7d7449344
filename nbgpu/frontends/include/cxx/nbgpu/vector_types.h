// float4 and its kin. The dialect defines __NBGPU_VECTOR(name, T, count, alignment, members).
#pragma once

#define __NBGPU_VECTORS(name, T) \
    __NBGPU_VECTOR(name##1, T, 1, sizeof(T), x) \
    __NBGPU_VECTOR(name##2, T, 2, 2 * sizeof(T), x, y) \
    __NBGPU_VECTOR(name##3, T, 3, sizeof(T), x, y, z) \
    __NBGPU_VECTOR(name##4, T, 4, (sizeof(T) < 4 ? 4 * sizeof(T) : 16), x, y, z, w) \
    __NBGPU_FN constexpr name##1 make_##name##1(T x) { return name##1{x}; } \
    __NBGPU_FN constexpr name##2 make_##name##2(T x, T y) { return {x, y}; } \
    __NBGPU_FN constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
    __NBGPU_FN constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

__NBGPU_VECTORS(char, signed char)
__NBGPU_VECTORS(uchar, unsigned char)
__NBGPU_VECTORS(short, short)
__NBGPU_VECTORS(ushort, unsigned short)
__NBGPU_VECTORS(int, int)
__NBGPU_VECTORS(uint, unsigned int)
__NBGPU_VECTORS(long, long)
__NBGPU_VECTORS(ulong, unsigned long)
__NBGPU_VECTORS(longlong, long long)
__NBGPU_VECTORS(ulonglong, unsigned long long)
__NBGPU_VECTORS(float, float)
__NBGPU_VECTORS(double, double)
#undef __NBGPU_VECTORS

struct dim3 {
    unsigned int x, y, z;
    __NBGPU_FN constexpr dim3(unsigned int x = 1, unsigned int y = 1, unsigned int z = 1) : x(x), y(y), z(z) {}
    __NBGPU_FN constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    __NBGPU_FN constexpr operator uint3() const { return {x, y, z}; }
};
