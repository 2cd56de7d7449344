// nvcc's own headers bring these in, so sources use them without an #include. Read when a source says `std`.
#pragma once
#pragma clang system_header

#include <__algorithm/max.h>
#include <__algorithm/min.h>
#include <__utility/move.h>
#include <__utility/swap.h>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <type_traits>
