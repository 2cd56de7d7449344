#pragma once
#include <ostream>
#include <string>
#include <vector>

#include "factor.h"

struct Series {
    std::string name;
    std::vector<int> values;
};

Series scaled(const Series& series);
void show(std::ostream& stream, const Series& series);
extern "C" int checksum(const int* values, int count);
extern "C" int round_trip(int value);
