// Marks for NVIDIA's profilers. With no profiler attached they do nothing, here as on a GPU.
#pragma once

typedef unsigned long nvtxRangeId_t;
inline int nvtxRangePushA(const char *) { return -2; }
inline int nvtxRangePop() { return -2; }
inline nvtxRangeId_t nvtxRangeStartA(const char *) { return 0; }
inline void nvtxRangeEnd(nvtxRangeId_t) {}
inline void nvtxMarkA(const char *) {}
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA
