// Each result is held against the C++ library's. The test compares the names that are printed with those in the source.
#pragma once
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <vector>

#include <thrust/copy.h>
#include <thrust/device_vector.h>

template <class T> std::vector<T> fetched(const thrust::device_vector<T> &on_device) {
    std::vector<T> result(on_device.size());
    thrust::copy(on_device.begin(), on_device.end(), result.begin());
    return result;
}

inline std::vector<int> numbers(int count, int limit) {
    std::vector<int> result(count);
    unsigned state = count;
    for (int &number : result) number = ((state = state * 1664525 + 1013904223) >> 8) % limit;
    return result;
}

inline void agree(const char *name, bool is_same) { std::printf("%s%s\n", name, is_same ? "" : " DIFFERS"); }
