// The integer functions, conversions and shuffles.

template <class To, class From> To saturated(From x) {
    if constexpr (real<From> && sizeof(To) < 4) { // A float holds these limits, and no branch is needed.
        decltype(x + 0.0f) own = x, least = lowest<To>, most = highest<To>;
        own = own == own ? own : 0;
        own = own > least ? own : least;
        return (int)(own < most ? own : most);
    } else if constexpr (real<From>) {
        double wide = x;
        return wide != wide ? 0 : wide <= (double)lowest<To> ? lowest<To> : wide >= (double)highest<To> ? highest<To> : (To)wide;
    } else {
        return x < 0 ? ((long)x < (long)lowest<To> ? lowest<To> : (To)x) : (ulong)x > (ulong)highest<To> ? highest<To> : (To)x;
    }
}

template <class T> T high_half(T x, T y) {
    if constexpr (sizeof(T) == 8) return __nbgpu::high_product(x, y);
    else return (ulong)x * (ulong)y >> bits<T>;
}

template <class T> T saturated_mad(T x, T y, T z) {
    if constexpr (sizeof(T) < 8) return T(-1) < 0 ? saturated<T>((long)x * y + z) : saturated<T>((ulong)x * y + z);
    ulong low = (ulong)x * (ulong)y + (ulong)z;
    T high = high_half(x, y) + (low < (ulong)z) - (z < 0);
    return high == ((T)low < 0 ? T(-1) : 0) ? (T)low : high < 0 ? lowest<T> : highest<T>;
}

template <class T> T rotated(T x, T count) {
    ulong value = pattern(x), left = count & (bits<T> - 1);
    return left ? value << left | value >> (bits<T> - left) : value;
}

ELEMENTWISE(abs, unsigned_like<T>, (auto x), x < 0 ? -x : x)
ELEMENTWISE(abs_diff, unsigned_like<T>, (auto x, auto y), x < y ? y - x : x - y)
UNARY(clz, __builtin_clzg(pattern(x), bits<T>))
UNARY(ctz, __builtin_ctzg(pattern(x), bits<T>))
UNARY(popcount, __builtin_popcountg(pattern(x)))
BINARY(add_sat, __builtin_elementwise_add_sat(x, y))
BINARY(sub_sat, __builtin_elementwise_sub_sat(x, y))
BINARY(hadd, (x >> 1) + (y >> 1) + (x & y & 1))
BINARY(rhadd, (x >> 1) + (y >> 1) + ((x | y) & 1))
BINARY(mul_hi, high_half(x, y))
BINARY(mul24, x * y)
BINARY(rotate, rotated(x, y))
TERNARY(mad24, x * y + z)
TERNARY(mad_hi, high_half(x, y) + z)
TERNARY(mad_sat, saturated_mad(x, y, z))

template <class High, class Low> auto upsample(High high, Low low) {
    return each([](auto h, auto l) {
        using Wide = integer<2 * sizeof(h)>;
        if constexpr (decltype(h)(-1) < 0) return typename Wide::with_sign((ulong)h << bits<decltype(h)> | l);
        else return typename Wide::without((ulong)h << bits<decltype(h)> | l);
    }, high, low);
}

template <class From> half to_half(From x, int mode) {
    half near = x;
    return __builtin_bit_cast(half, __nbgpu::rounded_bits(pattern(near), near, x, __nbgpu::rounding(mode)));
}

template <class To, bool Saturate, int Mode, class From> To convert(From value) {
    using T = item<To>;
    constexpr auto mode = __nbgpu::rounding(Mode != unstated ? Mode : real<T> ? rte : rtz);
    return each([](auto x) -> T {
        if constexpr (real<T> && sizeof(T) == 2) return to_half(x, mode);
        else if constexpr (real<T>) return __nbgpu::narrowed<T>(x, mode);
        else if constexpr (real<From> && (Saturate || sizeof(T) >= 4)) return saturated<T>(__nbgpu::whole(x, mode));
        else if constexpr (real<From>) return (int)__nbgpu::whole(x, mode);
        else if constexpr (Saturate) return saturated<T>(x);
        else return x;
    }, value);
}

template <class T, class M> auto shuffle(T a, M mask) {
    return each([=](auto i) { return at(a, i % width<T>); }, mask);
}
template <class T, class M> auto shuffle2(T a, T b, M mask) {
    return each([=](auto i) { return at(i & width<T> ? b : a, i % width<T>); }, mask);
}
