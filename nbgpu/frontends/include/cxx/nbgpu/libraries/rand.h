// The calls of cuRAND and hipRAND that the host makes. ../random.h has those of kernels.
#pragma once
#pragma clang system_header

#include "data_types.h"
#include "routines.h"

#define _NAMED(name) __NBGPU_PREFIXED(rand##name)
#define _IS(name, number) __NBGPU_CONSTANT(RAND_##name) = number,
#define _ARE(name, cuda, hip) __NBGPU_CONSTANT(RAND_##name) = __NBGPU_EITHER(cuda, hip),
#define _ROUTINE(name, job, ...) __NBGPU_ROUTINE(_NAMED(Status_t), _NAMED(name), job, __VA_ARGS__)
#define _LACKING(name) __NBGPU_LACKING(_NAMED(Status_t), _NAMED(name))

typedef enum _NAMED(Status) : int {
    _IS(STATUS_SUCCESS, 0) _IS(STATUS_VERSION_MISMATCH, 100) _IS(STATUS_NOT_INITIALIZED, 101)
    _IS(STATUS_ALLOCATION_FAILED, 102) _IS(STATUS_TYPE_ERROR, 103) _IS(STATUS_OUT_OF_RANGE, 104)
    _IS(STATUS_LENGTH_NOT_MULTIPLE, 105) _IS(STATUS_DOUBLE_PRECISION_REQUIRED, 106) _IS(STATUS_LAUNCH_FAILURE, 201)
    _IS(STATUS_PREEXISTING_FAILURE, 202) _IS(STATUS_INITIALIZATION_FAILED, 203) _IS(STATUS_ARCH_MISMATCH, 204)
    _IS(STATUS_INTERNAL_ERROR, 999) __NBGPU_EITHER(, HIPRAND_STATUS_NOT_IMPLEMENTED)
} _NAMED(Status_t);
typedef enum _NAMED(RngType) : int {
    _IS(RNG_TEST, 0) _ARE(RNG_PSEUDO_DEFAULT, 100, 400) _ARE(RNG_PSEUDO_XORWOW, 101, 401)
    _ARE(RNG_PSEUDO_MRG32K3A, 121, 402) _ARE(RNG_PSEUDO_MTGP32, 141, 403) _ARE(RNG_PSEUDO_MT19937, 142, 404)
    _ARE(RNG_PSEUDO_PHILOX4_32_10, 161, 405) _ARE(RNG_QUASI_DEFAULT, 200, 500) _ARE(RNG_QUASI_SOBOL32, 201, 501)
    _ARE(RNG_QUASI_SCRAMBLED_SOBOL32, 202, 502) _ARE(RNG_QUASI_SOBOL64, 203, 503) _ARE(RNG_QUASI_SCRAMBLED_SOBOL64, 204, 504)
} _NAMED(RngType_t);
typedef enum _NAMED(Ordering) : int {
    _IS(ORDERING_PSEUDO_BEST, 100) _IS(ORDERING_PSEUDO_DEFAULT, 101) _IS(ORDERING_PSEUDO_SEEDED, 102)
    _IS(ORDERING_PSEUDO_LEGACY, 103) _IS(ORDERING_PSEUDO_DYNAMIC, 104) _IS(ORDERING_QUASI_DEFAULT, 201)
} _NAMED(Ordering_t);
typedef enum _NAMED(DirectionVectorSet) : int {
    _IS(DIRECTION_VECTORS_32_JOEKUO6, 101) _IS(SCRAMBLED_DIRECTION_VECTORS_32_JOEKUO6, 102)
    _IS(DIRECTION_VECTORS_64_JOEKUO6, 103) _IS(SCRAMBLED_DIRECTION_VECTORS_64_JOEKUO6, 104)
} _NAMED(DirectionVectorSet_t);
typedef struct _NAMED(Generator_st) *_NAMED(Generator_t);
typedef struct _NAMED(DiscreteDistribution_st) *_NAMED(DiscreteDistribution_t);
typedef unsigned _NAMED(DirectionVectors32_t)[32];
typedef unsigned long long _NAMED(DirectionVectors64_t)[64];

#define _GENERATOR (_NAMED(Generator_t), generator)
_ROUTINE(CreateGenerator, "create", (_NAMED(Generator_t) *, generator)(_NAMED(RngType_t), rng_type))
_ROUTINE(CreateGeneratorHost, "create_host", (_NAMED(Generator_t) *, generator)(_NAMED(RngType_t), rng_type))
_ROUTINE(DestroyGenerator, "destroy", _GENERATOR)
_ROUTINE(GetVersion, "version", (int *, version))
_ROUTINE(SetStream, "stream", _GENERATOR(__nbgpu::stream_type, stream))
_ROUTINE(SetPseudoRandomGeneratorSeed, "seed", _GENERATOR(unsigned long long, seed))
_ROUTINE(SetGeneratorOffset, "offset", _GENERATOR(unsigned long long, offset))
_ROUTINE(SetGeneratorOrdering, "ordering", _GENERATOR(_NAMED(Ordering_t), order))
_ROUTINE(SetQuasiRandomGeneratorDimensions, "dimensions", _GENERATOR(unsigned, num_dimensions))
_ROUTINE(GenerateSeeds, "prepare", _GENERATOR)

// Only these routines take real numbers by value. Each is passed as the bits of a double.
namespace __nbgpu {
template <class T> __attribute__((nodebug)) long as_word(T value) { return (long)value; }
__attribute__((nodebug)) inline long as_word(double value) { return __builtin_bit_cast(long, value); }
__attribute__((nodebug)) inline long as_word(float value) { return as_word((double)value); }
}
#pragma push_macro("__NBGPU_WORD")
#undef __NBGPU_WORD
#define __NBGPU_WORD __nbgpu::as_word
#define _GENERATE(name, job, T, more) \
    _ROUTINE(Generate##name, job, _GENERATOR(T *, outputPtr)(size_t, n) more, __nbgpu_room(outputPtr, -1))
#define _REALS(suffix, T) \
    _GENERATE(Uniform##suffix, "uniform", T, ) \
    _GENERATE(Normal##suffix, "normal", T, (T, mean)(T, stddev)) \
    _GENERATE(LogNormal##suffix, "log_normal", T, (T, mean)(T, stddev))
_GENERATE(, "bits", unsigned, )
_GENERATE(LongLong, "bits", unsigned long long, )
_GENERATE(Poisson, "poisson", unsigned, (double, lambda))
_REALS(, float) _REALS(Double, double)
#pragma pop_macro("__NBGPU_WORD")

_LACKING(CreatePoissonDistribution) _LACKING(DestroyDistribution) _LACKING(GetDirectionVectors32)
_LACKING(GetDirectionVectors64) _LACKING(GetScrambleConstants32) _LACKING(GetScrambleConstants64)
#ifdef __HIP__
_LACKING(GenerateChar) _LACKING(GenerateShort) _LACKING(GenerateUniformHalf) _LACKING(GenerateNormalHalf)
_LACKING(GenerateLogNormalHalf)
#else
#define CURAND_H_
#define CURAND_VER_MAJOR 10
#define CURAND_VER_MINOR 3
#define CURAND_VER_PATCH 0
#define CURAND_VERSION 10300
_ROUTINE(GetProperty, "property", (libraryPropertyType, type)(int *, value))
_LACKING(GeneratePoissonMethod) _LACKING(GenerateBinomial) _LACKING(GenerateBinomialMethod)
#endif

#undef _NAMED
#undef _IS
#undef _ARE
#undef _ROUTINE
#undef _LACKING
#undef _GENERATOR
#undef _GENERATE
#undef _REALS
