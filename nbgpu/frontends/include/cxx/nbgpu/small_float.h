// A 16-bit float and a pair of them. half.h and bfloat16.h each include this, after defining the types'
// names, those of their raw forms, their __NBGPU_FORMAT, and __NBGPU_NAME, which spells a function such as
// __float2half_rn. Arithmetic is done in float, which is wide enough for the second rounding to change nothing.

struct __NBGPU_ONE_RAW { unsigned short x; };
struct __align__(4) __NBGPU_TWO_RAW { unsigned short x, y; };

struct __NBGPU_ONE {
    using __can_shuffle = void;
    unsigned short __x;

    __NBGPU_ONE() = default;
    __NBGPU_FN __NBGPU_ONE(float x) : __x(__NBGPU_FORMAT::encode(x)) {}
    template <class T, class = __nbgpu::when<__nbgpu::numbers<T>>>
    __NBGPU_FN __NBGPU_ONE(T x) : __x(__NBGPU_FORMAT::encode((double)x)) {}
    __NBGPU_FN constexpr __NBGPU_ONE(const __NBGPU_ONE_RAW &raw) : __x(raw.x) {}
    __NBGPU_FN constexpr operator __NBGPU_ONE_RAW() const { return {__x}; }
    __NBGPU_FN operator __NBGPU_ONE_RAW() const volatile { return {__x}; }
    __NBGPU_FN operator float() const volatile { return __NBGPU_FORMAT::decode(__x); }
    __NBGPU_FN operator float() const { return __NBGPU_FORMAT::decode(__x); }

    // For volatile variables. As templates, these leave the type trivial to copy.
    template <class T, class = __nbgpu::when<__is_same(T, __NBGPU_ONE)>>
    __NBGPU_FN __NBGPU_ONE(volatile const T &other) : __x(other.__x) {}
    template <class T, class = __nbgpu::when<__is_same(T, __NBGPU_ONE)>>
    __NBGPU_FN void operator=(volatile const T &other) volatile { __x = other.__x; }
    template <class = void> __NBGPU_FN void operator=(const __NBGPU_ONE &other) volatile { __x = other.__x; }
};

struct __align__(4) __NBGPU_TWO {
    using __can_shuffle = void;
    __NBGPU_ONE x, y;

    __NBGPU_TWO() = default;
    __NBGPU_FN constexpr __NBGPU_TWO(__NBGPU_ONE x, __NBGPU_ONE y) : x(x), y(y) {}
    __NBGPU_FN constexpr __NBGPU_TWO(const __NBGPU_TWO_RAW &raw) : x(__NBGPU_ONE_RAW{raw.x}), y(__NBGPU_ONE_RAW{raw.y}) {}
    __NBGPU_FN constexpr operator __NBGPU_TWO_RAW() const { return {x.__x, y.__x}; }
};

#define _ONE __NBGPU_ONE
#define _TWO __NBGPU_TWO
#define _NAME __NBGPU_NAME
// Sources bring their own of these, for old cards or because PyTorch turns them off. As templates, ours give way.
#define _YIELDS template <class = void>

// Conversions.
__NBGPU_FN _ONE _NAME(__ushort_as_, )(unsigned short bits) { return __builtin_bit_cast(_ONE, bits); }
__NBGPU_FN _ONE _NAME(__short_as_, )(short bits) { return __builtin_bit_cast(_ONE, bits); }
__NBGPU_FN unsigned short _NAME(__, _as_ushort)(_ONE a) { return a.__x; }
__NBGPU_FN short _NAME(__, _as_short)(_ONE a) { return a.__x; }
__NBGPU_FN _ONE _NAME(__float2, )(float a) { return a; }
__NBGPU_FN _ONE _NAME(__double2, )(double a) { return a; }
__NBGPU_FN float _NAME(__, 2float)(_ONE a) { return a; }

#define _FROM(name, T, r, mode) \
    __NBGPU_FN _ONE _NAME(__##name##2, _##r)(T a) { \
        _ONE near = a; \
        return _NAME(__ushort_as_, )(__nbgpu::rounded_bits(near.__x, near, a, __nbgpu::mode)); \
    }
#define _INTEGER(name, T, r, mode) \
    _FROM(name, T, r, mode) \
    __NBGPU_FN T _NAME(__, 2##name##_##r)(_ONE a) { \
        float value = __nbgpu::whole((float)a, __nbgpu::mode); \
        return sizeof(T) > 2 || value != value ? value : (T)-1 < 0 ? fminf(fmaxf(value, -32768), 32767) : fminf(value, 65535); \
    }
#define _ROUNDING(r, mode) \
    _FROM(float, float, r, mode) _INTEGER(short, short, r, mode) _INTEGER(ushort, unsigned short, r, mode) \
    _INTEGER(int, int, r, mode) _INTEGER(uint, unsigned, r, mode) \
    _INTEGER(ll, long long, r, mode) _INTEGER(ull, unsigned long long, r, mode)
__NBGPU_EACH_ROUNDING(_ROUNDING)
__NBGPU_FN signed char _NAME(__, 2char_rz)(_ONE a) { return min(max(_NAME(__, 2int_rz)(a), -128), 127); }
__NBGPU_FN unsigned char _NAME(__, 2uchar_rz)(_ONE a) { return min(_NAME(__, 2uint_rz)(a), 255u); }

// Packing and unpacking pairs.
__NBGPU_FN _TWO _NAME(make_, 2)(_ONE x, _ONE y) { return {x, y}; }
__NBGPU_FN _TWO _NAME(__halves2, 2)(_ONE x, _ONE y) { return {x, y}; }
__NBGPU_FN _TWO _NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
__NBGPU_FN _TWO _NAME(__float2, 2_rn)(float a) { return {a, a}; }
__NBGPU_FN _TWO _NAME(__float22, 2_rn)(float2 a) { return {a.x, a.y}; }
__NBGPU_FN float2 _NAME(__, 22float2)(_TWO a) { return {(float)a.x, (float)a.y}; }
__NBGPU_FN float __low2float(_TWO a) { return a.x; }
__NBGPU_FN float __high2float(_TWO a) { return a.y; }
__NBGPU_FN _ONE _NAME(__low2, )(_TWO a) { return a.x; }
__NBGPU_FN _ONE _NAME(__high2, )(_TWO a) { return a.y; }
__NBGPU_FN _TWO _NAME(__low2, 2)(_TWO a) { return {a.x, a.x}; }
__NBGPU_FN _TWO _NAME(__high2, 2)(_TWO a) { return {a.y, a.y}; }
__NBGPU_FN _TWO _NAME(__lows2, 2)(_TWO a, _TWO b) { return {a.x, b.x}; }
__NBGPU_FN _TWO _NAME(__highs2, 2)(_TWO a, _TWO b) { return {a.y, b.y}; }
__NBGPU_FN _TWO __lowhigh2highlow(_TWO a) { return {a.y, a.x}; }
#define _DOUBLED(before) _NAME(before, 2)
__NBGPU_FN _TWO _DOUBLED(_NAME(__, 2))(_ONE a) { return {a, a}; }

// Arithmetic.
#define _UNARY(one, two, value) \
    __NBGPU_FN _ONE one(_ONE h) { float a = h; return value; } \
    __NBGPU_FN _TWO two(_TWO a) { return {one(a.x), one(a.y)}; }
#define _BINARY(one, two, value) \
    __NBGPU_FN _ONE one(_ONE g, _ONE h) { float a = g, b = h; return value; } \
    __NBGPU_FN _TWO two(_TWO a, _TWO b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define _FUSED(suffix, value) \
    __NBGPU_FN _ONE __hfma##suffix(_ONE a, _ONE b, _ONE c) { double sum = (double)a * (double)b + (double)c; return value; } \
    __NBGPU_FN _TWO __hfma2##suffix(_TWO a, _TWO b, _TWO c) { return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)}; }
#define _OPERATOR(op, one, two) \
    _BINARY(one, two, a op b) _BINARY(one##_rn, two##_rn, a op b) _BINARY(one##_sat, two##_sat, fminf(fmaxf(a op b, 0), 1)) \
    _YIELDS __NBGPU_FN _ONE operator op(const _ONE &a, const _ONE &b) { return one(a, b); } \
    _YIELDS __NBGPU_FN _TWO operator op(const _TWO &a, const _TWO &b) { return two(a, b); } \
    _YIELDS __NBGPU_FN _ONE &operator op##=(_ONE &a, const _ONE &b) { return a = a op b; } \
    _YIELDS __NBGPU_FN _TWO &operator op##=(_TWO &a, const _TWO &b) { return a = a op b; }
#define _FUNCTION(name) _UNARY(h##name, h2##name, name##f(a))
_OPERATOR(+, __hadd, __hadd2) _OPERATOR(-, __hsub, __hsub2) _OPERATOR(*, __hmul, __hmul2) _OPERATOR(/, __hdiv, __h2div)
_FUSED(, sum) _FUSED(_sat, fmin(fmax(sum, 0.0), 1.0)) _FUSED(_relu, sum < 0 ? 0.0 : sum)
_UNARY(__hneg, __hneg2, -a) _UNARY(__habs, __habs2, fabsf(a)) _UNARY(hrcp, h2rcp, 1 / a)
_BINARY(__hmax, __hmax2, fmaxf(a, b)) _BINARY(__hmin, __hmin2, fminf(a, b))
_BINARY(__hmax_nan, __hmax2_nan, a != a || a > b ? a : b) _BINARY(__hmin_nan, __hmin2_nan, a != a || a < b ? a : b)
_FUNCTION(sqrt) _FUNCTION(rsqrt) _FUNCTION(sin) _FUNCTION(cos) _FUNCTION(tanh) _FUNCTION(exp) _FUNCTION(exp2) _FUNCTION(exp10)
_UNARY(htanh_approx, h2tanh_approx, tanhf(a))
_FUNCTION(log) _FUNCTION(log2) _FUNCTION(log10) _FUNCTION(floor) _FUNCTION(ceil) _FUNCTION(trunc) _FUNCTION(rint)
// a * b + c, for pairs that are complex numbers.
__NBGPU_FN _TWO __hcmadd(_TWO a, _TWO b, _TWO c) {
    return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.x, b.y, __hfma(a.y, b.x, c.y))};
}

_YIELDS __NBGPU_FN _ONE operator+(const _ONE &a) { return a; }
_YIELDS __NBGPU_FN _TWO operator+(const _TWO &a) { return a; }
_YIELDS __NBGPU_FN _ONE operator-(const _ONE &a) { return __hneg(a); }
_YIELDS __NBGPU_FN _TWO operator-(const _TWO &a) { return __hneg2(a); }
_YIELDS __NBGPU_FN _ONE &operator++(_ONE &a) { return a += _ONE(1.0f); }
_YIELDS __NBGPU_FN _ONE &operator--(_ONE &a) { return a -= _ONE(1.0f); }
_YIELDS __NBGPU_FN _ONE operator++(_ONE &a, int) { _ONE old = a; ++a; return old; }
_YIELDS __NBGPU_FN _ONE operator--(_ONE &a, int) { _ONE old = a; --a; return old; }

// Comparisons. Those that end in `u` are also true when either side is NaN.
#define _TEST(name, value) \
    __NBGPU_FN bool __h##name(_ONE g, _ONE h) { float a = g, b = h; return value; } \
    __NBGPU_FN _TWO __h##name##2(_TWO a, _TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
    __NBGPU_FN unsigned __h##name##2_mask(_TWO a, _TWO b) { return 0xffffu * __h##name(a.x, b.x) | 0xffff0000u * __h##name(a.y, b.y); } \
    __NBGPU_FN bool __hb##name##2(_TWO a, _TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define _COMPARISON(op, name) \
    _TEST(name, a == a && b == b && a op b) _TEST(name##u, a != a || b != b || a op b) \
    _YIELDS __NBGPU_FN bool operator op(const _ONE &a, const _ONE &b) { return (float)a op (float)b; } \
    _YIELDS __NBGPU_FN bool operator op(const _TWO &a, const _TWO &b) { return a.x op b.x && a.y op b.y; }
_COMPARISON(==, eq) _COMPARISON(!=, ne) _COMPARISON(<, lt) _COMPARISON(<=, le) _COMPARISON(>, gt) _COMPARISON(>=, ge)
__NBGPU_FN bool __hisnan(_ONE a) { return isnan((float)a); }
__NBGPU_FN _TWO __hisnan2(_TWO a) { return {__hisnan(a.x), __hisnan(a.y)}; }
__NBGPU_FN int __hisinf(_ONE a) { return __builtin_isinf_sign((float)a); }

_YIELDS __NBGPU_DEVICE_FN _ONE atomicAdd(_ONE *address, _ONE value) { return __nbgpu::update(address, [=](_ONE old) { return old + value; }); }
_YIELDS __NBGPU_DEVICE_FN _TWO atomicAdd(_TWO *address, _TWO value) { return __nbgpu::update(address, [=](_TWO old) { return old + value; }); }

#undef _ONE
#undef _TWO
#undef _NAME
#undef _YIELDS
#undef _FROM
#undef _INTEGER
#undef _ROUNDING
#undef _DOUBLED
#undef _UNARY
#undef _BINARY
#undef _FUSED
#undef _OPERATOR
#undef _FUNCTION
#undef _TEST
#undef _COMPARISON
#undef __NBGPU_ONE
#undef __NBGPU_TWO
#undef __NBGPU_ONE_RAW
#undef __NBGPU_TWO_RAW
#undef __NBGPU_FORMAT
#undef __NBGPU_NAME
