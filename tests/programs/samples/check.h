// The error check that nearly every course has.
#pragma once
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) do { \
        cudaError_t status = (call); \
        if (status != cudaSuccess) { \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
            exit(1); \
        } \
    } while (0)
