// What NVRTC and hipRTC both lack of the headers that nvcc and hipcc include by themselves.

typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

// With no host code there is nobody to share a managed variable with.
#undef __managed__
#define __managed__ __device__

#ifndef NULL
#define NULL nullptr
#endif
#ifndef offsetof
#define offsetof(type, member) ((size_t)&((type *)0)->member)
#endif
#ifndef RAND_MAX
#define RAND_MAX 0x7fffffff
#endif
#ifndef HUGE_VAL
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#endif
#ifndef MAXFLOAT
#define MAXFLOAT FLT_MAX
#endif
#ifndef M_PI
#include "../named_numbers.h"
#endif
typedef float float_t;
typedef double double_t;

// Arguments are packed by the sizes that clang gave them. These let the vendor's compiler confirm them.
namespace __nbgpu {
template <class T, class = size_t> struct size { static constexpr size_t value = 0; };
template <> struct size<void> { static constexpr size_t value = 0; };
template <> struct size<const void> { static constexpr size_t value = 0; };
template <class T> struct size<T, decltype(sizeof(T))> { static constexpr size_t value = sizeof(T); };
template <class T> struct measure : size<T> {};
template <class T> struct measure<T *> : size<T> {};

template <size_t... Sizes> struct sizes {};
template <class Kernel, class Sizes> struct takes { static constexpr bool value = false; };
template <class... A, size_t... Sizes> struct takes<void (*)(A...), sizes<Sizes...>> {
    static constexpr bool value = ((Sizes == 0 || measure<A>::value == Sizes) && ...);
};
}
