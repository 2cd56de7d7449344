// The host's side of textures.h. An array is plain device memory, with its rows packed.
#pragma once

#define _HOST inline __attribute__((nodebug))
#define _FORMAT _API(ChannelFormatDesc)

_HOST _FORMAT _API(CreateChannelDesc)(int x, int y, int z, int w, _API(ChannelFormatKind) kind) {
    return {x, y, z, w, kind};
}
_HOST _FORMAT _API(CreateChannelDescHalf)() { return {16, 0, 0, 0, _API(ChannelFormatKindFloat)}; }
template <class T> _HOST _FORMAT _API(CreateChannelDesc)() {
    using Channel = typename __nbgpu::texel<T>::channel;
    int bits = 8 * sizeof(Channel), count = sizeof(T) / sizeof(Channel);
    auto kind = _API(ChannelFormatKind)(__is_floating_point(Channel) ? 2 : Channel(-1) > 0);
    return {bits, bits * (count > 1), bits * (count > 2), bits * (count > 3), kind};
}

_HOST _API(Error_t) _API(Malloc3DArray)(_API(Array_t) *result, const _FORMAT *format, _API(Extent) size, unsigned = 0) {
    size_t item = (format->x + format->y + format->z + format->w) / 8, rows = max(size.height, 1),
        depth = max(size.depth, 1);
    _API(Array) array = {{nullptr, item * size.width, size.width, rows}, item, depth, format->x / 8, format->f};
    if (auto error = _API(Malloc)(&array.memory.ptr, item * size.width * rows * depth)) return error;
    *(*result = (_API(Array_t))malloc(sizeof array)) = array;
    return _API(Success);
}
_HOST _API(Error_t) _API(MallocArray)(_API(Array_t) *result, const _FORMAT *format, size_t width, size_t rows = 0,
    unsigned = 0) {
    return _API(Malloc3DArray)(result, format, {width, rows, 0});
}
// The description stays, so that a later use is reported as one of freed memory.
_HOST _API(Error_t) _API(FreeArray)(_API(Array_t) array) { return _API(Free)(array ? array->memory.ptr : nullptr); }

#define _AT (char *)array->memory.ptr + y * array->memory.pitch + x
#define _PLACE _API(Array_const_t) array, size_t x, size_t y
#define _ROWS size_t width, size_t rows, _API(MemcpyKind) kind, _API(Stream_t) stream = 0
#define _COPIES(suffix, ...) \
    _HOST _API(Error_t) _API(Memcpy2DToArray##suffix)(_PLACE, const void *from, size_t pitch, _ROWS) { \
        return _API(Memcpy2D##suffix)(_AT, array->memory.pitch, from, pitch, width, rows, kind, ##__VA_ARGS__); \
    } \
    _HOST _API(Error_t) _API(Memcpy2DFromArray##suffix)(void *to, size_t pitch, _PLACE, _ROWS) { \
        return _API(Memcpy2D##suffix)(to, pitch, _AT, array->memory.pitch, width, rows, kind, ##__VA_ARGS__); \
    }
_COPIES() _COPIES(Async, stream)
_HOST _API(Error_t) _API(MemcpyToArray)(_PLACE, const void *from, size_t size, _API(MemcpyKind) kind) {
    return _API(Memcpy)(_AT, from, size, kind);
}
_HOST _API(Error_t) _API(MemcpyFromArray)(void *to, _PLACE, size_t size, _API(MemcpyKind) kind) {
    return _API(Memcpy)(to, _AT, size, kind);
}
#undef _COPIES
#undef _ROWS
#undef _PLACE
#undef _AT

_HOST _API(Error_t) _API(CreateTextureObject)(_API(TextureObject_t) *result, const _API(ResourceDesc) *resource,
                                              const _API(TextureDesc) *sampler, const void *) {
    __nbgpu::image image;
    if (resource->resType == _API(ResourceTypeArray)) {
        _API(Array) &a = *resource->res.array.array;
        image = {(char *)a.memory.ptr, a.memory.pitch, {a.memory.xsize, a.memory.ysize, a.depth},
                 a.item_size / a.channel_bytes, a.channel_bytes, a.kind, *sampler};
    } else {
        auto &plane = resource->res.pitch2D;  // A linear resource starts alike.
        int channels = 1 + !!plane.desc.y + !!plane.desc.z + !!plane.desc.w, bytes = plane.desc.x / 8;
        if (!bytes) return __nbgpu::call("CreateTextureObject");  // Which says what is wrong.
        image = {(char *)plane.devPtr, plane.pitchInBytes, {plane.width, plane.height, 1}, channels, bytes,
            plane.desc.f, *sampler};
        if (resource->resType == _API(ResourceTypeLinear))
            image.size[0] = resource->res.linear.sizeInBytes / (channels * bytes), image.size[1] = 1, image.pitch = 0;
    }
    if (auto error = _API(Malloc)((void **)result, sizeof image)) return error;
    return __nbgpu::call("DescribeTexture", *result, &image, sizeof image);
}
_HOST _API(Error_t) _API(CreateSurfaceObject)(_API(SurfaceObject_t) *result, const _API(ResourceDesc) *resource) {
    _API(TextureDesc) unused = {};
    return _API(CreateTextureObject)(result, resource, &unused, nullptr);
}
_HOST _API(Error_t) _API(DestroyTextureObject)(_API(TextureObject_t) object) { return _API(Free)((void *)object); }
_HOST _API(Error_t) _API(DestroySurfaceObject)(_API(SurfaceObject_t) object) { return _API(Free)((void *)object); }

#undef _FORMAT
#undef _HOST
