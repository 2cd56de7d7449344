// The host's runtime API. The dialect defines _API(name), which adds its prefix, and _EITHER(cuda, hip).
// Nearly every function only passes on its name and its arguments: nbgpu/programs/cuda_api does the work.
#pragma once

#include "api/errors.h"
#include "api/types.h"

extern "C" long __nbgpu_call(const char *name, const long *arguments, int count);
extern "C" long __nbgpu_room(const void *host_pointer, long known);
extern "C" int __nbgpu_last_error(int clear);

namespace __nbgpu {
template <class... A> __attribute__((nodebug)) _API(Error_t) call(const char *name, A... arguments) {
    const long words[] = {(long)arguments..., 0};
    return (_API(Error_t))__nbgpu_call(name, words, sizeof...(A));
}
}

// The device's pass only has to accept the calls, and every kernel cell pays for what it reads.
#ifdef __NBGPU_HOST_PASS
#define _HOST inline __attribute__((nodebug))
#define _BODY(...) { __VA_ARGS__ }
#else
#define _HOST
#define _BODY(...) ;
#endif
#define _DEFINE(name, parameters, ...) _HOST _API(Error_t) _API(name) parameters _BODY(__VA_ARGS__)
#define _CALL(name, parameters, ...) _DEFINE(name, parameters, return __nbgpu::call(#name, ##__VA_ARGS__);)
// A call that only tunes a GPU, and so has nothing to do here.
#define _HINT(name, parameters) _DEFINE(name, parameters, return __nbgpu::call("Nothing");)
// The overload for typed pointers. It is defined in both passes, as a lambda's type may be among its arguments.
#define _TYPED(name, parameters, ...) \
    template <class T> __attribute__((nodebug)) _API(Error_t) _API(name) parameters { return _API(name)(__VA_ARGS__); }
#define _STREAM _API(Stream_t) stream

#include "api/device.h"
#include "api/memory.h"
#include "api/work.h"
#include "api/graphs.h"

#undef _HOST
#undef _BODY
#undef _DEFINE
#undef _CALL
#undef _HINT
#undef _TYPED
#undef _STREAM
