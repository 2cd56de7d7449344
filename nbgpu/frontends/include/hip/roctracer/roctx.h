// Marks for AMD's profilers. With no profiler attached they do nothing, here as on a GPU.
#pragma once

typedef unsigned long roctx_range_id_t;
inline int roctxRangePushA(const char *) { return 0; }
inline int roctxRangePop() { return 0; }
inline roctx_range_id_t roctxRangeStartA(const char *) { return 0; }
inline void roctxRangeStop(roctx_range_id_t) {}
inline void roctxMarkA(const char *) {}
#define roctxRangePush roctxRangePushA
#define roctxRangeStart roctxRangeStartA
#define roctxMark roctxMarkA
