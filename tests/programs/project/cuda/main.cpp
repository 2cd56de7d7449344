#include <iostream>

#include "shapes.h"

int main() {
    Series series = scaled({"a name too long for a small string", {1, 2, 3, 4}});
    show(std::cout, series);
    std::cout << checksum(series.values.data(), 4) << ' ' << round_trip(7) << '\n';
}
