// The random number generators of cuRAND's device API, seeded as it seeds them.
#pragma once
#pragma clang system_header

namespace __nbgpu {
using u64 = unsigned long long;

// Normal numbers come in pairs, and the second waits here. Each generator has the size that it has in cuRAND.
struct generator {
    double spare_double;
    float spare_float;
    unsigned has_double : 1, has_float : 1;
};

// Marsaglia's xorwow. Subsequences are 2^67 numbers apart.
struct xorwow : generator {
    unsigned d, v[5], padding[2];

    __NBGPU_FN void seed(u64 seed) {
        unsigned low = 1099087573u * ((unsigned)seed ^ 0xaad26b49u), high = 2591861531u * (seed >> 32 ^ 0xf7dcefddu);
        *this = {{}, 6615241 + low + high,
                 {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low}};
    }
    __NBGPU_FN void shift() {
        unsigned t = v[0] ^ v[0] >> 2;
        v[0] = v[1], v[1] = v[2], v[2] = v[3], v[3] = v[4], v[4] ^= v[4] << 4 ^ t ^ t << 1;
    }
    __NBGPU_FN unsigned next() { return shift(), v[4] + (d += 362437); }

    // Goes on by count * 2^power steps, for a power of at least 8.
    __NBGPU_FN void jump(u64 count, int power) {
        static constexpr unsigned polynomials[][5] = {
#include "xorwow_jumps.inc"
        };
        for (; count; count >>= 1, ++power) {
            if (!(count & 1)) continue;
            xorwow walker = *this;
            unsigned a = 0, b = 0, c = 0, e = 0, f = 0;
            for (int word = 0; word < 5; ++word)
                for (unsigned bits = polynomials[power - 8][word], left = 32; left; --left, bits >>= 1) {
                    unsigned mask = -(bits & 1);
                    a ^= walker.v[0] & mask, b ^= walker.v[1] & mask, c ^= walker.v[2] & mask;
                    e ^= walker.v[3] & mask, f ^= walker.v[4] & mask;
                    walker.shift();
                }
            v[0] = a, v[1] = b, v[2] = c, v[3] = e, v[4] = f;
        }
    }
    __NBGPU_FN void skip(u64 count) {
        jump(count >> 8, 8);
        for (unsigned left = count & 255; left; --left) shift();
        d += 362437 * (unsigned)count;
    }
    __NBGPU_FN void skip_subsequences(u64 count) { jump(count, 67); }
};

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw. The upper half of the counter is the subsequence.
struct philox : generator {
    u64 low, high;
    unsigned output[4], key[2], used;

    __NBGPU_FN void seed(u64 seed) {
        *this = {{}, 0, 0, {}, {(unsigned)seed, (unsigned)(seed >> 32)}};
        advance(0);
    }
    __NBGPU_FN void advance(u64 count) {
        low += count, high += low < count;
        unsigned a = low, b = low >> 32, c = high, d = high >> 32, first = key[0], second = key[1];
        for (int round = 0; round < 10; ++round, first += 0x9e3779b9, second += 0xbb67ae85) {
            u64 x = 0xd2511f53ull * a, y = 0xcd9e8d57ull * c;
            a = y >> 32 ^ b ^ first, b = y, c = x >> 32 ^ d ^ second, d = x;
        }
        output[0] = a, output[1] = b, output[2] = c, output[3] = d;
    }
    __NBGPU_FN unsigned next() {
        unsigned result = output[used];
        if (++used == 4) used = 0, advance(1);
        return result;
    }
    __NBGPU_FN void skip(u64 count) {
        used += count & 3;
        advance(count / 4 + used / 4);
        used &= 3;
    }
    __NBGPU_FN void skip_subsequences(u64 count) { high += count, advance(0); }
};

// A linear recurrence of order 3, as the matrix that takes its state some steps on.
template <u64 Modulus> struct recurrence {
    u64 m[3][3];

    __NBGPU_FN constexpr recurrence squared() const {
        recurrence result = {};
        for (int i = 0; i < 27; ++i)
            result.m[i / 9][i / 3 % 3] = (result.m[i / 9][i / 3 % 3] +
                m[i / 9][i % 3] * m[i % 3][i / 3 % 3] % Modulus) % Modulus;
        return result;
    }
    __NBGPU_FN constexpr recurrence squared(int times) const { return times ? squared().squared(times - 1) : *this; }
    __NBGPU_FN void apply(unsigned *state, u64 count) const {
        for (recurrence power = *this; count; count >>= 1, power = count ? power.squared() : power) {
            u64 old[] = {state[0], state[1], state[2]};
            for (int i = 0; i < 3 && count & 1; ++i)
                state[i] = (power.m[i][0] * old[0] % Modulus + power.m[i][1] * old[1] % Modulus +
                    power.m[i][2] * old[2] % Modulus) % Modulus;
        }
    }
};

// L'Ecuyer's MRG32k3a. Subsequences are 2^76 numbers apart.
struct mrg32k3a : generator {
    static constexpr u64 first = 4294967087, second = 4294944443;
    unsigned s1[3], s2[3], padding[2];

    __NBGPU_FN void seed(u64 seed) {
        u64 x = seed ? (unsigned)seed ^ 0x55555555 : 1, y = seed ? seed >> 32 ^ 0xaaaaaaaa : 1;
        *this = {};
        for (int i = 0; i < 3; ++i) s1[i] = (i & 1 ? y : x) * 12345 % first, s2[i] = (i & 1 ? x : y) * 12345 % second;
    }
    // From 1 to `first`.
    __NBGPU_FN u64 draw() {
        u64 x = (1403580ull * s1[1] + 810728 * (first - s1[0])) % first;
        u64 y = (527612ull * s2[2] + 1370589 * (second - s2[0])) % second;
        s1[0] = s1[1], s1[1] = s1[2], s1[2] = x, s2[0] = s2[1], s2[1] = s2[2], s2[2] = y;
        return x > y ? x - y : x + first - y;
    }
    __NBGPU_FN unsigned next() { return draw() * 1.000000048662; }

    template <int Power> __NBGPU_FN void jump(u64 count) {
        constexpr auto one = recurrence<first>{{{0, 1, 0}, {0, 0, 1}, {first - 810728, 1403580, 0}}}.squared(Power);
        constexpr auto two = recurrence<second>{{{0, 1, 0}, {0, 0, 1}, {second - 1370589, 0, 527612}}}.squared(Power);
        one.apply(s1, count), two.apply(s2, count);
    }
    __NBGPU_FN void skip(u64 count) { jump<0>(count); }
    __NBGPU_FN void skip_subsequences(u64 count) { jump<76>(count); }
};
}
