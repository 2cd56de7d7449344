// What Thrust, CUB and libcu++ expect of the toolkit, and other sources need not pay for.
#pragma once
#pragma clang system_header

#include <nbgpu/implicit_std.h>
#include <nbgpu_rare.h>

// Older Thrust casts NULL in ways that musl's `nullptr` does not allow. These headers would define it again.
#include <locale.h>
#include <wchar.h>
#undef NULL
#define NULL __null

// CUB would mark each of its calls for a profiler that is not there.
#define CCCL_DISABLE_NVTX
#define CUDARTAPI

extern "C" {
double nexttoward(double, long double);
float nexttowardf(float, long double);
long double nexttowardl(long double, long double), fmal(long double, long double, long double), nanl(const char *);
long double frexpl(long double, int *), ldexpl(long double, int), modfl(long double, long double *);
long double remquol(long double, long double, int *), scalbnl(long double, int), scalblnl(long double, long);
long lrintl(long double), lroundl(long double);
long long llrintl(long double), llroundl(long double);
int ilogbl(long double);
}
