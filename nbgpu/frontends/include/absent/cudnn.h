// Stands in for cuDNN's headers. Sources stop with #error at a version that they think too old.
#include "numbers.h"
#ifndef CUDNN_VERSION
#define CUDNN_MAJOR 9
#define CUDNN_MINOR 0
#define CUDNN_PATCHLEVEL 0
#define CUDNN_VERSION 90000
#endif
