/* The matrix operations of a warp of 32 lanes, for both lowerings. warp_operations.h says what each does.
 *
 * A lane is in one of eight groups of four. In every fragment the group tells a row of `a` or a column of `b`, and
 * the place in the group a stretch of their common axis. */

enum { MATRIX_LANES = 32, MATRIX_OPERANDS = 12, MATRIX_RESULTS = 4, MATRIX_B = 4, MATRIX_C = 8 };

#define EVERY_LANE(Type) __attribute__((ext_vector_type(MATRIX_LANES), aligned(4), may_alias)) Type
typedef EVERY_LANE(u32) LaneWords;
typedef EVERY_LANE(int) LaneIntegers;
typedef EVERY_LANE(float) LaneReals;

/* An item of each lane's word. Floats hold the integers and their sums exactly. */
static inline __attribute__((always_inline)) void decode_item(LaneReals *to, const LaneWords *from, u32 format, u32 item) {
    LaneWords word = *from, bits;
    switch (format) {
    case __NBGPU_BF16: *to = (LaneReals)(word >> 16 * item << 16); return;
    case __NBGPU_TF32: *to = (LaneReals)(word & 0xffffe000); return;
    case __NBGPU_S8: *to = __builtin_convertvector((LaneIntegers)(word << (24 - 8 * item)) >> 24, LaneReals); return;
    case __NBGPU_U8: *to = __builtin_convertvector((LaneIntegers)(word >> 8 * item & 255), LaneReals); return;
    case __NBGPU_S4: *to = __builtin_convertvector((LaneIntegers)(word << (28 - 4 * item)) >> 28, LaneReals); return;
    case __NBGPU_U4: *to = __builtin_convertvector((LaneIntegers)(word >> 4 * item & 15), LaneReals); return;
    case __NBGPU_B1_AND: *to = __builtin_convertvector((LaneIntegers)(word >> item & 1), LaneReals); return;
    case __NBGPU_B1_XOR: *to = __builtin_convertvector((LaneIntegers)(word >> item & 1), LaneReals) * 2 - 1; return;
    case __NBGPU_F16: bits = word >> 16 * item << 16; break;
    default: bits = word >> 8 * item << 24;
    }
    /* The exponent is moved by adding, not multiplying: a subnormal float would be slow. */
    int is_e4m3 = format == __NBGPU_E4M3;
    LaneWords size = (bits & 0x7fffffff) >> (is_e4m3 ? 4 : 3), bias = (127 - (is_e4m3 ? 7 : 15)) << 23;
    LaneWords is_small = (LaneWords)(size < 1 << 23), is_special = (LaneWords)(size >= (is_e4m3 ? 0x7fu << 20 : 31u << 23));
    LaneWords first = bias + (1 << 23) & is_small;
    LaneReals value = (LaneReals)(size + bias + (is_small & 1 << 23)) - (LaneReals)first;
    *to = (LaneReals)((LaneWords)value | (is_special & 0x7f800000) | (bits & 0x80000000));
}

#define IN_GROUP(g, t) 4 * g + t, 4 * g + t, 4 * g + t, 4 * g + t
#define FROM_OWN_GROUP(items, t) \
    __builtin_shufflevector(items, items, IN_GROUP(0, t), IN_GROUP(1, t), IN_GROUP(2, t), IN_GROUP(3, t), \
                            IN_GROUP(4, t), IN_GROUP(5, t), IN_GROUP(6, t), IN_GROUP(7, t))
#define COLUMNS(n) n, n + 8, n + 16, n + 24, n, n + 8, n + 16, n + 24
#define FROM_COLUMN(items, n) __builtin_shufflevector(items, items, COLUMNS(n), COLUMNS(n), COLUMNS(n), COLUMNS(n))
#define ADD_PRODUCTS(t) \
    sums[0] += FROM_OWN_GROUP(upper, t) * FROM_COLUMN(b, t), sums[1] += FROM_OWN_GROUP(upper, t) * FROM_COLUMN(b, t + 4), \
    sums[2] += FROM_OWN_GROUP(lower, t) * FROM_COLUMN(b, t), sums[3] += FROM_OWN_GROUP(lower, t) * FROM_COLUMN(b, t + 4)

/* Every product is exact in a float, so fusing it with its sum changes nothing. */
static inline __attribute__((always_inline)) void multiply_as(LaneWords *results, const LaneWords *words, u32 a_format,
                                                              u32 b_format) {
    static const u8 items_in_word[] = {2, 2, 1, 4, 4, 4, 4, 8, 8, 32, 32};
    int is_whole = a_format >= __NBGPU_S8;
    LaneReals sums[MATRIX_RESULTS], upper, lower, b;
    for (int i = 0; i < MATRIX_RESULTS; ++i) sums[i] = is_whole ? (LaneReals)0 : (LaneReals)words[MATRIX_C + i];
    for (u32 step = 0; step < 2; ++step)
        for (u32 item = 0; item < items_in_word[a_format]; ++item) {
            decode_item(&upper, words + 2 * step, a_format, item);
            decode_item(&lower, words + 2 * step + 1, a_format, item);
            decode_item(&b, words + MATRIX_B + step, b_format, item);
            ADD_PRODUCTS(0), ADD_PRODUCTS(1), ADD_PRODUCTS(2), ADD_PRODUCTS(3);
        }
    for (int i = 0; i < MATRIX_RESULTS; ++i) {
        /* As 1 and -1, the 256 pairs of bits sum to those that agree less those that differ. */
        if (a_format == __NBGPU_B1_XOR) sums[i] = (256 - sums[i]) / 2;
        results[i] = is_whole ? words[MATRIX_C + i] + (LaneWords) __builtin_convertvector(sums[i], LaneIntegers) : (LaneWords)sums[i];
    }
}

static double double_at(const u32 *words, u32 word, u32 lane) {
    return __builtin_bit_cast(double, words[word * MATRIX_LANES + lane] | (u64)words[(word + 1) * MATRIX_LANES + lane] << 32);
}

static void multiply_doubles(u32 *results, const u32 *words) {
#pragma clang fp contract(off)
    for (u32 lane = 0; lane < MATRIX_LANES; ++lane)
        for (u32 i = 0; i < 2; ++i) {
            double sum = double_at(words, MATRIX_C + 2 * i, lane);
            for (u32 k = 0; k < 4; ++k)
                sum += double_at(words, 0, lane / 4 * 4 + k) * double_at(words, MATRIX_B, (lane % 4 * 2 + i) * 4 + k);
            u64 bits = __builtin_bit_cast(u64, sum);
            results[2 * i * MATRIX_LANES + lane] = bits, results[(2 * i + 1) * MATRIX_LANES + lane] = bits >> 32;
        }
}

/* Lane 4r + w of `fragment` has word w of row r. */
static inline void transpose_fragment(u32 *fragment) {
    typedef __attribute__((ext_vector_type(64), aligned(4), may_alias)) unsigned short Items;
#define COLUMN(c) c, c + 8, c + 16, c + 24, c + 32, c + 40, c + 48, c + 56
    Items items = *(Items *)fragment;
    *(Items *)fragment = __builtin_shufflevector(items, items, COLUMN(0), COLUMN(1), COLUMN(2), COLUMN(3), COLUMN(4),
                                                 COLUMN(5), COLUMN(6), COLUMN(7));
}

#define WORDS_OF_ROW(r) r, r + 8, r + 16, r + 24
static inline void fragments_from_rows(u32 *results, const u32 *words) {
    typedef __attribute__((ext_vector_type(8), aligned(4), may_alias)) u32 Rows;
    for (u32 matrix = 0; matrix < 4; ++matrix) {
        const Rows *rows = (const Rows *)words + matrix;
#define JOINED(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
        ((LaneWords *)results)[matrix] = __builtin_shufflevector(
            JOINED(rows[0], rows[4]), JOINED(rows[8], rows[12]), WORDS_OF_ROW(0), WORDS_OF_ROW(1), WORDS_OF_ROW(2),
            WORDS_OF_ROW(3), WORDS_OF_ROW(4), WORDS_OF_ROW(5), WORDS_OF_ROW(6), WORDS_OF_ROW(7));
    }
}

/* Both arrays have a word of every lane, and then the next word. This may change `words`. */
static void operate_on_matrices(u32 *results, u32 *words, u32 operation) {
    u32 a_format = operation >> 8 & 255, b_format = operation >> 16;
    switch (operation & 255) {
    case __NBGPU_FROM_ROWS: return fragments_from_rows(results, words);
    case __NBGPU_FROM_COLUMNS:
        fragments_from_rows(results, words);
        for (u32 matrix = 0; matrix < 4; ++matrix) transpose_fragment(results + matrix * MATRIX_LANES);
        return;
    case __NBGPU_TO_COLUMNS:
        for (u32 matrix = 0; matrix < 4; ++matrix) transpose_fragment(words + matrix * MATRIX_LANES);
        __attribute__((fallthrough));
    case __NBGPU_TO_ROWS:
        for (u32 i = 0; i < 4 * MATRIX_LANES; ++i) results[i % 4 * MATRIX_LANES + i / 4] = words[i];
        return;
    case __NBGPU_TRANSPOSE:
        transpose_fragment(words);
        *(LaneWords *)results = *(LaneWords *)words;
        return;
    case __NBGPU_PRODUCT:
        if (a_format == __NBGPU_F64) multiply_doubles(results, words);
        else if (a_format == __NBGPU_F16) multiply_as((LaneWords *)results, (LaneWords *)words, __NBGPU_F16, __NBGPU_F16);
        else multiply_as((LaneWords *)results, (LaneWords *)words, a_format, b_format);
    }
}
