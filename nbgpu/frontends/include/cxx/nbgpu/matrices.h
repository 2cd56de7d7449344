// Tensor cores, for PTX and for wmma. Fragments are laid out as in the PTX manual's `mma` and `ldmatrix`.
#pragma once
#pragma clang system_header

namespace __nbgpu {

using words = __nbgpu_words;
template <class T, int Count> using several = T __attribute__((ext_vector_type(Count)));

// The lanes meet before they touch memory, and after they write it, as on a GPU they do it all at once.
__NBGPU_DEVICE_FN void meet() { __nbgpu_matrix(__NBGPU_MEET, 0, 0, 0); }

template <int A, int B> __NBGPU_DEVICE_FN several<float, 4> product(words a, words b, several<float, 4> c) {
    return (several<float, 4>)__nbgpu_matrix(__NBGPU_PRODUCT | A << 8 | B << 16, a, b, (words)c);
}

template <int A, int B>
__NBGPU_DEVICE_FN several<int, 4> whole_product(words a, words b, several<int, 4> c, bool saturates = false) {
    auto sums = (several<int, 4>)__nbgpu_matrix(__NBGPU_PRODUCT | A << 8 | B << 16, a, b, 0);
    return saturates ? __builtin_elementwise_add_sat(sums, c) : (several<int, 4>)((words)sums + (words)c);
}

__NBGPU_DEVICE_FN several<double, 2> double_product(double a, double b, several<double, 2> c) {
    __nbgpu_tell(__NBGPU_MATRIX_FLOPS, 16ul << 32 | 16);
    using two = several<double, 2>;
    return (two)__nbgpu_matrix(__NBGPU_PRODUCT | __NBGPU_F64 << 8, (words)two{a, 0}, (words)two{b, 0}, (words)c);
}

// Volta's m8n8k4, in which four lanes and the four that are 16 further on have a product of their own.
template <bool RowsOfA, bool RowsOfB, bool HalfC, bool HalfD>
__NBGPU_DEVICE_FN several<float, 8> quartered_product(words a, words b, several<float, 8> c) {
    meet();
    unsigned lane = __nbgpu_lane, own = lane % 4 + lane / 16 * 4;
    auto holder = [=](unsigned index) { return (lane & 12) + index % 4 + index / 4 * 16; };
    auto item = [=](words fragment, bool along_k, unsigned index, unsigned k) {
        unsigned long four = shuffle(masked{0xffffffff}, fragment.x | (unsigned long)fragment.y << 32, holder(along_k ? index : (index & 4) + k));
        return (float)__builtin_bit_cast(_Float16, (unsigned short)(four >> 16 * (along_k ? k : index % 4)));
    };
    several<float, 8> d;
    for (unsigned i = 0; i < 8; ++i) {
        unsigned row = HalfD ? own : (own & 5) + (i & 2), column = HalfD ? i : (i & 5) + (lane & 2);
        float sum = c[i];
        for (unsigned j = 0; HalfC != HalfD && j < 8; ++j) {
            float given = shuffle(masked{0xffffffff}, (float)c[j], holder(HalfC ? row : (row & 5) + (column & 2)));
            if (j == (HalfC ? column : (column & 5) + (row & 2))) sum = given;
        }
        for (unsigned k = 0; k < 4; ++k) sum += item(a, RowsOfA, row, k) * item(b, !RowsOfB, column, k);
        d[i] = sum;
    }
    return d;
}

// Each of the first 8 * Count lanes has the address of a row.
template <int Count, bool Transposed> __NBGPU_DEVICE_FN words load_matrices(const void *address) {
    meet();
    words row = 0;
    __nbgpu_tell(__NBGPU_IN_ROWS, true);
    if (Count == 4 || __nbgpu_lane < 8 * Count) row = *(const words *)address;
    __nbgpu_tell(__NBGPU_IN_ROWS, false);
    return __nbgpu_matrix(Transposed ? __NBGPU_FROM_COLUMNS : __NBGPU_FROM_ROWS, row, 0, 0);
}

template <int Count, bool Transposed> __NBGPU_DEVICE_FN void store_matrices(void *address, words fragments) {
    words row = __nbgpu_matrix(Transposed ? __NBGPU_TO_COLUMNS : __NBGPU_TO_ROWS, fragments, 0, 0);
    __nbgpu_tell(__NBGPU_IN_ROWS, true);
    if (Count == 4 || __nbgpu_lane < 8 * Count) *(words *)address = row;
    __nbgpu_tell(__NBGPU_IN_ROWS, false);
    meet();
}

__NBGPU_DEVICE_FN unsigned transposed(unsigned fragment) { return __nbgpu_matrix(__NBGPU_TRANSPOSE, fragment, 0, 0).x; }

}  // namespace __nbgpu
