// The maths, common, geometric and relational functions.

using __nbgpu::pi;

#define FROM_LIBM(name) UNARY(name, sizeof(x) == 8 ? T(::name(x)) : T(::name##f(x)))
__NBGPU_UNARY_LIBM(FROM_LIBM)
#undef FROM_LIBM
#define FROM_LIBM(name) BINARY(name, sizeof(x) == 8 ? T(::name(x, y)) : T(::name##f(x, y)))
FROM_LIBM(atan2) FROM_LIBM(fdim) FROM_LIBM(fmod) FROM_LIBM(pow) FROM_LIBM(remainder)
#undef FROM_LIBM

template <class T> T next_toward(T x, T y) {
    if constexpr (sizeof(T) == 8) return ::nextafter(x, y);
    else if constexpr (sizeof(T) == 4) return ::nextafterf(x, y);
    else if (x != x || y != y || x == y) return x == y ? y : x + y;
    else if (x == 0) return T(y > 0 ? 0x1p-24f : -0x1p-24f);
    else return __builtin_bit_cast(T, ushort(__builtin_bit_cast(ushort, x) + ((x < y) == (x > 0) ? 1 : -1)));
}
inline double power_of_positive(double x, double y) {
    bool undefined = x < 0 || x != x || y != y || (y == 0 && (x == 0 || __builtin_isinf(x))) || (x == 1 && __builtin_isinf(y));
    return undefined ? __builtin_nan("") : ::pow(__builtin_fabs(x), y);
}
inline double nth_root(double x, int n) {
    if (n == 0 || (x < 0 && n % 2 == 0)) return __builtin_nan("");
    double size = __builtin_fabs(x), root = ::pow(size, 1.0 / n), error = ::pow(root, n) / size - 1;
    if (__builtin_isfinite(error)) root -= root * error / n;  // Makes up for the rounding of 1 / n.
    return n % 2 ? __builtin_copysign(root, x) : root;
}

UNARY(fabs, __builtin_elementwise_abs(x))
UNARY(rsqrt, 1 / sqrt(x))
UNARY(recip, 1 / x)
UNARY(exp10, ::pow(10, x))
UNARY(sinpi, __nbgpu::sinpi(x))
UNARY(cospi, __nbgpu::cospi(x))
UNARY(tanpi, __nbgpu::sinpi(x) / __nbgpu::cospi(x))
UNARY(asinpi, ::asin(x) / pi)
UNARY(acospi, ::acos(x) / pi)
UNARY(atanpi, ::atan(x) / pi)
UNARY(degrees, x * (180 / pi))
UNARY(radians, x * (pi / 180))
UNARY(sign, x > 0 ? 1 : x < 0 ? -1 : x == x ? x : 0)
BINARY(divide, x / y)
BINARY(atan2pi, ::atan2(x, y) / pi)
BINARY(copysign, __builtin_elementwise_copysign(x, y))
BINARY(fmin, __builtin_elementwise_minnum(x, y))
BINARY(fmax, __builtin_elementwise_maxnum(x, y))
BINARY(maxmag, fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y))
BINARY(minmag, fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y))
BINARY(hypot, ::hypot(x, y))
BINARY(ldexp, ::scalbn(x, y))
BINARY(nextafter, next_toward(x, y))
BINARY(pown, ::pow(x, y))
BINARY(powr, power_of_positive(x, y))
BINARY(rootn, nth_root(x, y))
BINARY(step, y < x ? 0 : 1)
TERNARY(fma, __builtin_elementwise_fma(x, y, z))
TERNARY(mad, x * y + z)
TERNARY(mix, x + (y - x) * z)
ELEMENTWISE(ilogb, int, (auto x), __nbgpu::ilogb(x))

template <class T> auto nan(T code) {
    return each([](auto x) {
        if constexpr (sizeof(x) == 8) return __builtin_nan("");
        else if constexpr (sizeof(x) == 4) return __builtin_nanf("");
        else return (half)__builtin_nanf("");
    }, code);
}

template <class T> T smaller(T x, T y) { if constexpr (real<T>) return fmin(x, y); else return y < x ? y : x; }
template <class T> T larger(T x, T y) { if constexpr (real<T>) return fmax(x, y); else return x < y ? y : x; }
BINARY(min, smaller(x, y))
BINARY(max, larger(x, y))
TERNARY(clamp, smaller(larger(x, y), z))
template <class T> T smooth(T t) { return t * t * (3 - 2 * t); }
TERNARY(smoothstep, smooth(clamp(T((z - x) / (y - x)), T(0), T(1))))

// Functions with a second result, through a pointer.
template <class T> T sincos(T x, T *cosine) { *cosine = cos(x); return sin(x); }
template <class T> T modf(T x, T *whole) {
    *whole = trunc(x);
    return each([](auto v) -> item<T> { double part; return __nbgpu::modf(v, &part); }, x);
}
template <class T> T fract(T x, T *whole) {
    using I = item<T>;
    *whole = floor(x);
    return each([](I v) -> I {
        return v != v || v == 0 ? v : __builtin_isinf(v) ? copysign(I(0), v) : fmin(I(v - floor(v)), next_toward(I(1), I(0)));
    }, x);
}
template <class T, class N> T frexp(T x, N *exponent) {
    *exponent = each([](auto v) { int n; __nbgpu::frexp(v, &n); return n; }, x);
    return each([](auto v) -> item<T> { int n; return __nbgpu::frexp(v, &n); }, x);
}
template <class T, class N> T remquo(T x, T y, N *quotient) {
    *quotient = each([](auto a, auto b) { int n; __nbgpu::remquo(a, b, &n); return n; }, x, y);
    return remainder(x, y);
}
template <class T, class N> T lgamma_r(T x, N *sign) {
    *sign = each([](double v) { return v > 0 ? 1 : v == ::floor(v) ? 0 : ::fmod(::floor(v), 2) ? -1 : 1; }, x);
    return lgamma(x);
}

// Geometry.
template <class T> item<T> dot(T a, T b) {
    item<T> sum = at(a, 0) * at(b, 0);
    for (int i = 1; i < width<T>; ++i) sum += at(a, i) * at(b, i);
    return sum;
}
template <class T> T cross(T a, T b) {
    T result = {};
    result.xyz = a.yzx * b.zxy - a.zxy * b.yzx;
    return result;
}
// The squares of floats cannot overflow a double.
template <class T> double magnitude(T a) {
    double sum = 0;
    for (int i = 0; i < width<T>; ++i) sum = sizeof(item<T>) == 8 ? ::hypot(sum, at(a, i)) : sum + (double)at(a, i) * at(a, i);
    return sizeof(item<T>) == 8 ? sum : ::sqrt(sum);
}
template <class T> item<T> length(T a) { return magnitude(a); }
template <class T> item<T> distance(T a, T b) { return length(T(a - b)); }
template <class T> T normalize(T a) {
    using I = item<T>;
    if (__builtin_isinf(magnitude(a))) a = each([](I v) -> I { return copysign(I(__builtin_isinf(v) ? 1 : 0), v); }, a);
    double size = magnitude(a);
    return size == 0 ? a : each([=](I v) -> I { return v / size; }, a);
}
template <class T> item<T> fast_length(T a) { return length(a); }
template <class T> item<T> fast_distance(T a, T b) { return distance(a, b); }
template <class T> T fast_normalize(T a) { return normalize(a); }

// Truth is 1 for scalars, and all bits set for the elements of a vector.
#define RELATION(name, parameters, ...) \
    template <class T, class... A> auto name(T first, A... rest) { \
        auto test = [] parameters -> bool { return __VA_ARGS__; }; \
        if constexpr (width<T> == 1) return (int)test(first, rest...); \
        else return each([=](auto... v) -> signed_like<item<T>> { return -test(v...); }, first, rest...); \
    }
#define COMPARISON(name, ...) RELATION(name, (auto x, auto y), __VA_ARGS__)
#define CLASSIFIER(name) RELATION(name, (auto x), __builtin_##name(x))
COMPARISON(isequal, x == y) COMPARISON(isnotequal, x != y) COMPARISON(islessgreater, x < y || x > y)
COMPARISON(isgreater, x > y) COMPARISON(isgreaterequal, x >= y) COMPARISON(isless, x < y) COMPARISON(islessequal, x <= y)
COMPARISON(isordered, x == x && y == y) COMPARISON(isunordered, x != x || y != y)
CLASSIFIER(isfinite) CLASSIFIER(isinf) CLASSIFIER(isnan) CLASSIFIER(isnormal)
RELATION(signbit, (auto x), __builtin_bit_cast(signed_like<decltype(x)>, x) < 0)

template <class T> int any(T a) {
    for (int i = 0; i < width<T>; ++i) if (at(a, i) < 0) return 1;
    return 0;
}
template <class T> int all(T a) { return !any(T(~a)); }
template <class T, class C> T select(T a, T b, C choice) {
    if constexpr (width<T> == 1) return choice ? b : a;
    else return each([](auto x, auto y, auto c) { return (signed_like<item<C>>)c < 0 ? y : x; }, a, b, choice);
}
template <class T> unsigned_like<T> pattern(T x) { return __builtin_bit_cast(unsigned_like<T>, x); }
TERNARY(bitselect, __builtin_bit_cast(T, unsigned_like<T>((pattern(x) & ~pattern(z)) | (pattern(y) & pattern(z)))))
