// cuComplex.h and hip_complex.h. The includer defines __NBGPU_COMPLEX(before, after), which puts in its prefix.
#pragma once
#pragma clang system_header

#define __NBGPU_COMPLEX_TYPE(T, Title, f) \
    typedef T##2 __NBGPU_COMPLEX(, Title##Complex); \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(make_, Title##Complex)(T real, T imaginary) { return {real, imaginary}; } \
    __NBGPU_FN T __NBGPU_COMPLEX(, Creal##f)(T##2 a) { return a.x; } \
    __NBGPU_FN T __NBGPU_COMPLEX(, Cimag##f)(T##2 a) { return a.y; } \
    __NBGPU_FN T __NBGPU_COMPLEX(, Cabs##f)(T##2 a) { return hypot(a.x, a.y); } \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(, Conj##f)(T##2 a) { return {a.x, -a.y}; } \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(, Cadd##f)(T##2 a, T##2 b) { return {a.x + b.x, a.y + b.y}; } \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(, Csub##f)(T##2 a, T##2 b) { return {a.x - b.x, a.y - b.y}; } \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(, Cmul##f)(T##2 a, T##2 b) { \
        return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; \
    } \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(, Cfma##f)(T##2 a, T##2 b, T##2 c) { \
        return __NBGPU_COMPLEX(, Cadd##f)(__NBGPU_COMPLEX(, Cmul##f)(a, b), c); \
    } \
    __NBGPU_FN T##2 __NBGPU_COMPLEX(, Cdiv##f)(T##2 a, T##2 b) { \
        T size = hypot(b.x, b.y), x = b.x / size, y = b.y / size; \
        return {(a.x * x + a.y * y) / size, (a.y * x - a.x * y) / size}; \
    }
__NBGPU_COMPLEX_TYPE(float, Float, f)
__NBGPU_COMPLEX_TYPE(double, Double, )
#undef __NBGPU_COMPLEX_TYPE

typedef float2 __NBGPU_COMPLEX(, Complex);
__NBGPU_FN float2 __NBGPU_COMPLEX(make_, Complex)(float real, float imaginary) { return {real, imaginary}; }
__NBGPU_FN double2 __NBGPU_COMPLEX(, ComplexFloatToDouble)(float2 a) { return {a.x, a.y}; }
__NBGPU_FN float2 __NBGPU_COMPLEX(, ComplexDoubleToFloat)(double2 a) { return {(float)a.x, (float)a.y}; }
