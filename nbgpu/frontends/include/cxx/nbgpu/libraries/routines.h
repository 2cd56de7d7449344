// How the routines of cuBLAS, cuFFT, cuRAND and their HIP twins are declared. Each passes on its own declaration with
// its arguments, so that nbgpu/programs/cuda_api/libraries, which does the work, knows their names and types.
#pragma once
#pragma clang system_header

#ifdef __HIP__
#define __NBGPU_EITHER(cuda, hip) hip
#define __NBGPU_PREFIXED(name) hip##name
#define __NBGPU_CONSTANT(name) HIP##name
#else
#define __NBGPU_EITHER(cuda, hip) cuda
#define __NBGPU_PREFIXED(name) cu##name
#define __NBGPU_CONSTANT(name) CU##name
#endif

// Parameters are written as a sequence, (int, n)(float *, x). Each pair of macros takes turns to walk along it.
#define __NBGPU_WORD (long)
#define __NBGPU_DECLARE(T, name) , T name __NBGPU_DECLARE_NEXT
#define __NBGPU_DECLARE_NEXT(T, name) , T name __NBGPU_DECLARE
#define __NBGPU_PASS(T, name) , __NBGPU_WORD(name) __NBGPU_PASS_NEXT
#define __NBGPU_PASS_NEXT(T, name) , __NBGPU_WORD(name) __NBGPU_PASS
#define __NBGPU_DECLARE_END
#define __NBGPU_DECLARE_NEXT_END
#define __NBGPU_PASS_END
#define __NBGPU_PASS_NEXT_END
#define __NBGPU_ENDED(...) __VA_ARGS__##_END
#define __NBGPU_WALK(...) __NBGPU_ENDED(__VA_ARGS__)
#define __NBGPU_REST(first, ...) __VA_ARGS__
#define __NBGPU_QUOTED(...) #__VA_ARGS__
#define __NBGPU_APPLY(macro, ...) macro(__VA_ARGS__)
#define __NBGPU_PARAMETERS(sequence) __NBGPU_APPLY(__NBGPU_REST, __NBGPU_WALK(__NBGPU_DECLARE sequence))
#define __NBGPU_TEXT(...) __NBGPU_QUOTED(__VA_ARGS__)

// `job` names the function that serves it. What follows the parameters is passed after them.
#ifdef __NBGPU_HOST_PASS
#define __NBGPU_ROUTINE(Status, name, job, sequence, ...) \
    inline __attribute__((nodebug)) Status name(__NBGPU_PARAMETERS(sequence)) { \
        static const char __text[] = __NBGPU_TEXT(name) " " job " " __NBGPU_TEXT(__NBGPU_PARAMETERS(sequence)); \
        const long __words[] = {(long)__text, sizeof __text - 1 __NBGPU_WALK(__NBGPU_PASS sequence), __VA_ARGS__}; \
        return (Status)__nbgpu_library_call(__words, sizeof __words / sizeof(long)); \
    }
#else
#define __NBGPU_ROUTINE(Status, name, job, sequence, ...) Status name(__NBGPU_PARAMETERS(sequence));
#endif
// A routine that we lack takes any arguments, and is refused when it is called.
#define __NBGPU_LACKING(Status, name) \
    template <class... A> __attribute__((nodebug)) Status name(const A &...) { \
        static const char __text[] = __NBGPU_TEXT(name) " lacking "; \
        const long __words[] = {(long)__text, sizeof __text - 1}; \
        return (Status)__nbgpu_library_call(__words, 2); \
    }

extern "C" long __nbgpu_library_call(const long *words, int count);

namespace __nbgpu { using stream_type = __NBGPU_EITHER(cudaStream_t, hipStream_t); }
