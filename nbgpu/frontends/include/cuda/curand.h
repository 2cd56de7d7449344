#pragma once
extern "C++" {
#include <nbgpu/libraries/rand.h>
}
