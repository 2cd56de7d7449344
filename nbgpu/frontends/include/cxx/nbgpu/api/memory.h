// Allocating, copying and filling memory.
#pragma once

_CALL(Malloc, (void **pointer, size_t size), pointer, size)
_CALL(MallocAsync, (void **pointer, size_t size, _STREAM), pointer, size, stream)
_CALL(MallocManaged, (void **pointer, size_t size, unsigned = _API(MemAttachGlobal)), pointer, size)
_CALL(MallocHost, (void **pointer, size_t size), pointer, size)  // Thrust takes its address.
_CALL(MallocHost, (void **pointer, size_t size, unsigned), pointer, size)
_CALL(HostAlloc, (void **pointer, size_t size, unsigned), pointer, size)
_CALL(MallocPitch, (void **pointer, size_t *pitch, size_t width, size_t rows), pointer, pitch, width, rows)
_DEFINE(Malloc3D, (_API(PitchedPtr) *result, _API(Extent) extent),
    *result = {nullptr, 0, extent.width, extent.height};
    return __nbgpu::call("Malloc3D", &result->ptr, &result->pitch, extent.width, extent.height * extent.depth);)
_CALL(Free, (void *pointer), pointer)
_CALL(FreeAsync, (void *pointer, _STREAM), pointer, stream)
_CALL(FreeHost, (void *pointer), pointer)
_CALL(HostRegister, (void *pointer, size_t size, unsigned), pointer, size)
_CALL(HostUnregister, (void *pointer), pointer)
_CALL(HostGetDevicePointer, (void **result, void *pointer, unsigned), result, pointer)
_CALL(MemGetInfo, (size_t *available, size_t *total), available, total)
_CALL(PointerGetAttributes, (_EITHER(cudaPointerAttributes, hipPointerAttribute_t) *result, const void *pointer),
      result, pointer)
_TYPED(Malloc, (T **pointer, size_t size), (void **)pointer, size)
_TYPED(MallocAsync, (T **pointer, size_t size, _STREAM), (void **)pointer, size, stream)
_TYPED(MallocManaged, (T **pointer, size_t size, unsigned = _API(MemAttachGlobal)), (void **)pointer, size)
_TYPED(MallocHost, (T **pointer, size_t size, unsigned = 0), (void **)pointer, size)
_TYPED(HostAlloc, (T **pointer, size_t size, unsigned flags), (void **)pointer, size, flags)
_TYPED(MallocPitch, (T **pointer, size_t *pitch, size_t width, size_t rows), (void **)pointer, pitch, width, rows)
_TYPED(HostGetDevicePointer, (T **result, void *pointer, unsigned flags), (void **)result, pointer, flags)
#ifdef __HIP__
_CALL(HostMalloc, (void **pointer, size_t size, unsigned = 0), pointer, size)
_TYPED(HostMalloc, (T **pointer, size_t size, unsigned = 0), (void **)pointer, size)
_CALL(HostFree, (void *pointer), pointer)
#endif

// The forms with a device's number are CUDA 12's, and those with a location CUDA 13's.
_CALL(MemPrefetchAsync, (const void *, size_t, int, _STREAM = 0), stream)
_CALL(MemPrefetchAsync, (const void *, size_t, _API(MemLocation), unsigned, _STREAM = 0), stream)
_HINT(MemAdvise, (const void *, size_t, _API(MemoryAdvise), int))
_HINT(MemAdvise, (const void *, size_t, _API(MemoryAdvise), _API(MemLocation)))
_CALL(StreamAttachMemAsync, (_STREAM, void *, size_t = 0, unsigned = _API(MemAttachSingle)), stream)
_HINT(MemPoolSetAttribute, (_API(MemPool_t), _API(MemPoolAttr), void *))
_DEFINE(DeviceGetDefaultMemPool, (_API(MemPool_t) *pool, int device),
    *pool = (_API(MemPool_t))(device + 1l);
    return _API(Success);)
_DEFINE(MemPoolSetAccess, (_API(MemPool_t) pool, const _API(MemAccessDesc) *each, size_t count),
    for (; count; --count, ++each)
        if (auto error = __nbgpu::call("MemPoolSetAccess", pool, each->location.id, each->flags)) return error;
    return _API(Success);)

// A side of a copy is a pointer, the bytes from there to the end of its host array or -1, and the step between rows.
// clang passes the size of a variable beside each _SIZED parameter. Such a function has no address: hence the twin.
#define _SIZED __attribute__((pass_object_size(0)))
#define _SIDE(pointer, pitch) pointer, __nbgpu_room(pointer, __builtin_object_size(pointer, 0)), pitch
#define _COPY(name, mark, ...) \
    _CALL(name, (void *const to mark, const void *const from mark, size_t size, ##__VA_ARGS__), \
          _SIDE(to, size), _SIDE(from, size), size, 1, kind, _ON)
#define _COPIES(name, ...) _COPY(name, _SIZED, __VA_ARGS__) _COPY(name, , __VA_ARGS__)
#define _ON 0
_COPIES(Memcpy, _API(MemcpyKind) kind)
#undef _ON
#define _ON stream
_COPIES(MemcpyAsync, _API(MemcpyKind) kind, _STREAM = 0)
#undef _ON
#undef _COPY
#undef _COPIES
_CALL(Memcpy2D, (void *const to _SIZED, size_t to_pitch, const void *const from _SIZED, size_t from_pitch, size_t width,
                 size_t rows, _API(MemcpyKind) kind),
      _SIDE(to, to_pitch), _SIDE(from, from_pitch), width, rows, kind, 0)
_CALL(Memcpy2DAsync, (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                      _API(MemcpyKind) kind, _STREAM = 0),
      _SIDE(to, to_pitch), _SIDE(from, from_pitch), width, rows, kind, stream)
// With an array on either side, the width counts its elements; so does that side's x.
_HOST _API(Error_t) __nbgpu_copy_3d(const char *name, const _API(Memcpy3DParms) *p, _STREAM) _BODY(
    _API(PitchedPtr) target = p->dstArray ? p->dstArray->memory : p->dstPtr;
    _API(PitchedPtr) source = p->srcArray ? p->srcArray->memory : p->srcPtr;
    size_t to_unit = p->dstArray ? p->dstArray->item_size : 1, from_unit = p->srcArray ? p->srcArray->item_size : 1;
    for (size_t z = 0; z < p->extent.depth; ++z) {
        char *to = (char *)target.ptr + ((p->dstPos.z + z) * target.ysize + p->dstPos.y) * target.pitch;
        char *from = (char *)source.ptr + ((p->srcPos.z + z) * source.ysize + p->srcPos.y) * source.pitch;
        to += p->dstPos.x * to_unit, from += p->srcPos.x * from_unit;
        if (auto error = __nbgpu::call(name, _SIDE(to, target.pitch), _SIDE(from, source.pitch),
                                       p->extent.width * max(to_unit, from_unit), p->extent.height, p->kind, stream))
            return error;
    }
    return _API(Success);)
_DEFINE(Memcpy3DAsync, (const _API(Memcpy3DParms) *p, _STREAM = 0), return __nbgpu_copy_3d("Memcpy3DAsync", p, stream);)
_DEFINE(Memcpy3D, (const _API(Memcpy3DParms) *p), return __nbgpu_copy_3d("Memcpy3D", p, 0);)
_CALL(MemcpyPeer, (void *to, int, const void *from, int, size_t size),
      to, -1, size, from, -1, size, size, 1, _API(MemcpyDeviceToDevice), 0)
_CALL(MemcpyPeerAsync, (void *to, int, const void *from, int, size_t size, _STREAM = 0),
      to, -1, size, from, -1, size, size, 1, _API(MemcpyDeviceToDevice), stream)
#ifdef __HIP__
typedef void *hipDeviceptr_t;
_DEFINE(MemcpyHtoD, (void *to, const void *from, size_t size), return hipMemcpy(to, from, size, hipMemcpyHostToDevice);)
_DEFINE(MemcpyDtoH, (void *to, const void *from, size_t size), return hipMemcpy(to, from, size, hipMemcpyDeviceToHost);)
_DEFINE(MemcpyDtoD, (void *to, const void *from, size_t size),
    return hipMemcpy(to, from, size, hipMemcpyDeviceToDevice);)
_DEFINE(MemcpyWithStream, (void *to, const void *from, size_t size, hipMemcpyKind kind, _STREAM),
    auto error = hipMemcpyAsync(to, from, size, kind, stream);
    return error ? error : __nbgpu::call("StreamSynchronize", stream);)
#endif

// After the rows come the value, its size in bytes, and the stream.
_CALL(Memset, (void *to, int value, size_t size), to, size, size, 1, value, 1, 0)
_CALL(MemsetAsync, (void *to, int value, size_t size, _STREAM = 0), to, size, size, 1, value, 1, stream)
_CALL(Memset2D, (void *to, size_t pitch, int value, size_t width, size_t rows), to, pitch, width, rows, value, 1, 0)
_CALL(Memset2DAsync, (void *to, size_t pitch, int value, size_t width, size_t rows, _STREAM = 0),
      to, pitch, width, rows, value, 1, stream)
_DEFINE(Memset3D, (_API(PitchedPtr) to, int value, _API(Extent) extent),
    for (size_t z = 0; z < extent.depth; ++z)
        if (auto error = __nbgpu::call("Memset3D", (char *)to.ptr + z * to.ysize * to.pitch, to.pitch, extent.width,
                                       extent.height, value, 1, 0)) return error;
    return _API(Success);)

// A symbol is known by the address of its stand-in on the host.
#define _TO_SYMBOL const void *const from _SIZED, size_t size, size_t offset = 0, \
    _API(MemcpyKind) kind = _API(MemcpyHostToDevice)
#define _FROM_SYMBOL size_t size, size_t offset = 0, _API(MemcpyKind) kind = _API(MemcpyDeviceToHost)
#define _ADDRESS (const void *)__builtin_addressof(symbol)
_CALL(MemcpyToSymbol, (const void *symbol, _TO_SYMBOL), symbol, offset, _SIDE(from, size), kind, 0)
_CALL(MemcpyToSymbolAsync, (const void *symbol, _TO_SYMBOL, _STREAM = 0), symbol, offset, _SIDE(from, size), kind,
    stream)
_CALL(MemcpyFromSymbol, (void *const to _SIZED, const void *symbol, _FROM_SYMBOL), symbol, offset, _SIDE(to, size),
    kind, 0)
_CALL(MemcpyFromSymbolAsync, (void *const to _SIZED, const void *symbol, _FROM_SYMBOL, _STREAM = 0),
      symbol, offset, _SIDE(to, size), kind, stream)
_CALL(GetSymbolAddress, (void **result, const void *symbol), result, symbol)
_CALL(GetSymbolSize, (size_t *result, const void *symbol), result, symbol)
_TYPED(MemcpyToSymbol, (const T &symbol, _TO_SYMBOL), _ADDRESS, from, size, offset, kind)
_TYPED(MemcpyToSymbolAsync, (const T &symbol, _TO_SYMBOL, _STREAM = 0), _ADDRESS, from, size, offset, kind, stream)
_TYPED(MemcpyFromSymbol, (void *const to _SIZED, const T &symbol, _FROM_SYMBOL), to, _ADDRESS, size, offset, kind)
_TYPED(MemcpyFromSymbolAsync, (void *const to _SIZED, const T &symbol, _FROM_SYMBOL, _STREAM = 0),
       to, _ADDRESS, size, offset, kind, stream)
_TYPED(GetSymbolAddress, (void **result, const T &symbol), result, _ADDRESS)
_TYPED(GetSymbolSize, (size_t *result, const T &symbol), result, _ADDRESS)
#undef _TO_SYMBOL
#undef _FROM_SYMBOL
#undef _ADDRESS
#undef _SIZED
#undef _SIDE
