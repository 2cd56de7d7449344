// Random numbers in kernels. The dialect defines _RAND(name), which puts `curand` or `hiprand` in front.
#pragma once
#pragma clang system_header

#include "generators.h"

typedef __nbgpu::xorwow _RAND(State), _RAND(State_t), _RAND(StateXORWOW), _RAND(StateXORWOW_t);
typedef __nbgpu::philox _RAND(StatePhilox4_32_10), _RAND(StatePhilox4_32_10_t);
typedef __nbgpu::mrg32k3a _RAND(StateMRG32k3a), _RAND(StateMRG32k3a_t);

namespace __nbgpu {
// Numbers in (0, 1].
template <class G> __NBGPU_FN double uniform_double(G *state) {
    if constexpr (__is_same(G, mrg32k3a)) return state->draw() * 2.3283065498378288e-10;
    u64 low = state->next();
    return (low ^ (u64)state->next() << 21) * 0x1p-53 + 0x1p-54;
}
template <class G> __NBGPU_FN float uniform(G *state) {
    if constexpr (__is_same(G, mrg32k3a)) return uniform_double(state);
    return state->next() * 0x1p-32f + 0x1p-33f;
}

// Box and Muller's transform.
template <class Pair, class T> __NBGPU_FN Pair normals(T u, T v) {
    T radius = sqrt(-2 * log(u)), angle = v * T(2 * pi);
    return {radius * sin(angle), radius * cos(angle)};
}

// Counts arrivals for a small mean, and otherwise is Hoermann's transformed rejection.
template <class G> __NBGPU_FN unsigned poisson(G *state, double mean) {
    unsigned count = 0;
    if (!(mean >= 10)) {
        for (double left = exp(mean) * uniform(state); left > 1; left *= uniform(state)) ++count;
        return count;
    }
    double b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    for (;;) {
        double u = uniform_double(state) - 0.5, v = uniform_double(state), edge = 0.5 - fabs(u);
        double k = floor((2 * a / edge + b) * u + mean + 0.43);
        if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
        if (k < 0 || (edge < 0.013 && v > edge)) continue;
        double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
        if (log(height) <= k * log(mean) - mean - lgamma(k + 1)) return k;
    }
}
}

#define _DRAW template <class G, class = decltype(G::spare_float)> __NBGPU_FN
_DRAW void _RAND(_init)(unsigned long long seed, unsigned long long subsequence, unsigned long long offset, G *state) {
    state->seed(seed), state->skip_subsequences(subsequence), state->skip(offset);
}
_DRAW void skipahead(unsigned long long count, G *state) { state->skip(count); }
_DRAW void skipahead_subsequence(unsigned long long count, G *state) { state->skip_subsequences(count); }
_DRAW void skipahead_sequence(unsigned long long count, G *state) {
    if constexpr (__is_same(G, __nbgpu::mrg32k3a)) state->template jump<127>(count);
    else state->skip_subsequences(count);
}

_DRAW unsigned _RAND()(G *state) { return state->next(); }
_DRAW float _RAND(_uniform)(G *state) { return __nbgpu::uniform(state); }
_DRAW double _RAND(_uniform_double)(G *state) {
    if constexpr (__is_same(G, __nbgpu::philox)) return (state->next() + 1.0) * 0x1p-32;
    return __nbgpu::uniform_double(state);
}
_DRAW unsigned _RAND(_poisson)(G *state, double mean) { return __nbgpu::poisson(state, mean); }

#define _NORMALS(T, suffix, draw) \
    _DRAW T##2 _RAND(_normal2##suffix)(G *state) { \
        T first = __nbgpu::draw(state); \
        return __nbgpu::normals<T##2>(first, __nbgpu::draw(state)); \
    } \
    _DRAW T _RAND(_normal##suffix)(G *state) { \
        if (!(state->has_##T ^= 1)) return state->spare_##T; \
        T##2 pair = _RAND(_normal2##suffix)(state); \
        return state->spare_##T = pair.y, pair.x; \
    } \
    _DRAW T##4 _RAND(_normal4##suffix)(G *state) { \
        T##2 a = _RAND(_normal2##suffix)(state), b = _RAND(_normal2##suffix)(state); \
        return {a.x, a.y, b.x, b.y}; \
    } \
    _DRAW T##4 _RAND(_uniform4##suffix)(G *s) { \
        return {__nbgpu::draw(s), __nbgpu::draw(s), __nbgpu::draw(s), __nbgpu::draw(s)}; \
    } \
    _DRAW T _RAND(_log_normal##suffix)(G *state, T mean, T deviation) { \
        return exp(mean + deviation * _RAND(_normal##suffix)(state)); \
    } \
    _DRAW T##2 _RAND(_log_normal2##suffix)(G *state, T mean, T deviation) { \
        T##2 pair = _RAND(_normal2##suffix)(state); \
        return {exp(mean + deviation * pair.x), exp(mean + deviation * pair.y)}; \
    }
_NORMALS(float, , uniform)
_NORMALS(double, _double, uniform_double)
_DRAW uint4 _RAND(4)(G *state) { return {state->next(), state->next(), state->next(), state->next()}; }
_DRAW double2 _RAND(_uniform2_double)(G *state) {
    return {__nbgpu::uniform_double(state), __nbgpu::uniform_double(state)};
}
#undef _NORMALS
#undef _DRAW
