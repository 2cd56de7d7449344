// Stands in for NCCL's and RCCL's headers. Sources stop with #error at a version that they think too old.
#include "numbers.h"
#ifndef NCCL_VERSION
#define NCCL_MAJOR 2
#define NCCL_MINOR 20
#define NCCL_PATCH 0
#define NCCL_VERSION(major, minor, patch) ((major) * 10000 + (minor) * 100 + (patch))
#define NCCL_VERSION_CODE 22000
#endif
