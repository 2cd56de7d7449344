// Texture and surface objects, for a program that creates them. An object is the address of its description, in
// device memory, and sampling is ordinary code. The dialect defines _API and _EITHER, as for runtime_api.h.
#pragma once
#pragma clang system_header

enum _API(ChannelFormatKind) {
    _API(ChannelFormatKindSigned), _API(ChannelFormatKindUnsigned), _API(ChannelFormatKindFloat),
        _API(ChannelFormatKindNone)
};
enum _API(ResourceType) { _API(ResourceTypeArray), _API(ResourceTypeLinear) = 2, _API(ResourceTypePitch2D) };
enum _API(TextureAddressMode) {
    _API(AddressModeWrap), _API(AddressModeClamp), _API(AddressModeMirror), _API(AddressModeBorder)
};
enum _API(TextureFilterMode) { _API(FilterModePoint), _API(FilterModeLinear) };
enum _API(TextureReadMode) { _API(ReadModeElementType), _API(ReadModeNormalizedFloat) };
enum _API(SurfaceBoundaryMode) { _API(BoundaryModeZero), _API(BoundaryModeClamp), _API(BoundaryModeTrap) };
constexpr int _API(ArrayDefault) = 0, _API(ArrayLayered) = 1, _API(ArraySurfaceLoadStore) = 2, _API(ArrayCubemap) = 4;

typedef _API(Array) *_API(Array_t);
typedef const _API(Array) *_API(Array_const_t);
typedef _EITHER(unsigned long long, struct __hip_texture *) _API(TextureObject_t);
typedef _API(TextureObject_t) _API(SurfaceObject_t);

struct _API(ChannelFormatDesc) { int x, y, z, w; _API(ChannelFormatKind) f; };
struct _API(ResourceDesc) {
    _API(ResourceType) resType;
    union {
        struct { _API(Array_t) array; } array;
        struct { void *devPtr; _API(ChannelFormatDesc) desc; size_t sizeInBytes; } linear;
        struct { void *devPtr; _API(ChannelFormatDesc) desc; size_t width, height, pitchInBytes; } pitch2D;
    } res;
};
struct _API(TextureDesc) {
    _API(TextureAddressMode) addressMode[3];
    _API(TextureFilterMode) filterMode;
    _API(TextureReadMode) readMode;
    int sRGB;
    float borderColor[4];
    int normalizedCoords;
};

namespace __nbgpu {
struct image {
    char *data;
    long pitch, size[3];
    int channels, channel_bytes, kind;
    _API(TextureDesc) sampler;
};

// A texel's type is a number, or a vector of them.
template <class T, class = void> struct texel { using channel = T; };
template <class T> struct texel<T, decltype((void)sizeof(T::x))> { using channel = decltype(T::x); };

// Where a coordinate leads under an address mode; -1 is the border. Wrapping needs normalised coordinates.
__NBGPU_DEVICE_FN long addressed(const image &from, int axis, long at) {
    long size = from.size[axis], mode = from.sampler.addressMode[axis],
        turn = (at % (2 * size) + 2 * size) % (2 * size);
    if (mode == _API(AddressModeBorder)) return at < 0 || at >= size ? -1 : at;
    if (mode == _API(AddressModeClamp) || !from.sampler.normalizedCoords) return at < 0 ? 0 : at < size ? at : size - 1;
    return turn < size ? turn : mode == _API(AddressModeWrap) ? turn - size : 2 * size - 1 - turn;
}

__NBGPU_DEVICE_FN double channel(const image &from, const long *at, int number) {
    if ((at[0] | at[1] | at[2]) < 0) return from.sampler.borderColor[number];
    if (number >= from.channels) return 0;
    int bytes = from.channel_bytes, is_signed = from.kind == _API(ChannelFormatKindSigned);
    char *place = from.data + (at[2] * from.size[1] + at[1]) * from.pitch + (at[0] * from.channels + number) * bytes;
    if (from.kind == _API(ChannelFormatKindFloat)) return bytes == 4 ? *(float *)place : (float)*(_Float16 *)place;
    long value = bytes == 1 ? *(unsigned char *)place : bytes == 2 ? *(unsigned short *)place : *(unsigned *)place;
    long most = (1l << (8 * bytes - is_signed)) - 1;
    if (value > most) value -= 2 * (most + 1);
    return from.sampler.readMode == _API(ReadModeNormalizedFloat) ? fmax((double)value / most, -1.0) : value;
}

// The first `rank` coordinates are sampled, and the next is a layer. A GPU keeps eight bits of each weight.
template <class T> __NBGPU_DEVICE_FN T sample(_API(TextureObject_t) object, int rank, float x, float y, float z,
    int layer) {
    const image &from = *(const image *)object;
    bool blends = from.sampler.filterMode == _API(FilterModeLinear);
    float given[] = {x, y, z}, weights[3];
    long first[3], at[3] = {0, 0, layer < 0 ? 0 : layer < from.size[2] ? layer : from.size[2] - 1};
    for (int axis = 0; axis < rank; ++axis) {
        float place = given[axis] * (from.sampler.normalizedCoords ? from.size[axis] : 1) - (blends ? 0.5f : 0);
        first[axis] = floorf(place), weights[axis] = blends ? rintf((place - floorf(place)) * 256) / 256 : 0;
    }
    using Channel = typename texel<T>::channel;
    double sums[4] = {};
    for (int corner = 0; corner < (blends ? 1 << rank : 1); ++corner) {
        double weight = 1;
        for (int axis = 0; axis < rank; ++axis) {
            at[axis] = addressed(from, axis, first[axis] + (corner >> axis & 1));
            weight *= corner >> axis & 1 ? weights[axis] : 1 - weights[axis];
        }
        for (int i = 0; i < sizeof(T) / sizeof(Channel) && weight; ++i) sums[i] += weight * channel(from, at, i);
    }
    T result;
    for (int i = 0; i < sizeof(T) / sizeof(Channel); ++i) ((Channel *)&result)[i] = sums[i];
    return result;
}

// Null for a place outside, if the mode allows one. A surface's x counts bytes.
template <class T> __NBGPU_DEVICE_FN T *on_surface(_API(SurfaceObject_t) object, long x, long y, long z, int mode) {
    const image &on = *(const image *)object;
    long at[] = {x, y, z}, last[] = {on.size[0] * on.channels * on.channel_bytes - (long)sizeof(T), on.size[1] - 1,
        on.size[2] - 1};
    for (int axis = 0; axis < 3; ++axis) {
        if (at[axis] >= 0 && at[axis] <= last[axis]) continue;
        if (mode == _API(BoundaryModeTrap)) __nbgpu_assertion_failed("the place is inside the surface");
        if (mode == _API(BoundaryModeZero)) return nullptr;
        at[axis] = at[axis] < 0 ? 0 : last[axis];
    }
    return (T *)(on.data + (at[2] * on.size[1] + at[1]) * on.pitch + at[0]);
}
}

#define _TEXTURE(name, rank, x, y, z, layer, ...) \
    template <class T> __NBGPU_DEVICE_FN T name(_API(TextureObject_t) object, __VA_ARGS__) { \
        return __nbgpu::sample<T>(object, rank, x, y, z, layer); \
    }
_TEXTURE(tex1D, 1, x, 0, 0, 0, float x)
_TEXTURE(tex2D, 2, x, y, 0, 0, float x, float y)
_TEXTURE(tex3D, 3, x, y, z, 0, float x, float y, float z)
_TEXTURE(tex1DLayered, 1, x, 0, 0, layer, float x, int layer)
_TEXTURE(tex2DLayered, 2, x, y, 0, layer, float x, float y, int layer)
#undef _TEXTURE

template <class T> __NBGPU_DEVICE_FN T tex1Dfetch(_API(TextureObject_t) object, int x) {
    const __nbgpu::image &from = *(const __nbgpu::image *)object;
    using Channel = typename __nbgpu::texel<T>::channel;
    long at[] = {x, 0, 0};
    T result;
    for (int i = 0; i < sizeof(T) / sizeof(Channel); ++i)
        ((Channel *)&result)[i] = x >= 0 && x < from.size[0] ? __nbgpu::channel(from, at, i) : 0;
    return result;
}

// The faces are layers, in the order +x, -x, +y, -y, +z, -z.
template <class T> __NBGPU_DEVICE_FN T texCubemap(_API(TextureObject_t) object, float x, float y, float z) {
    int axis = fabsf(x) > fabsf(y) && fabsf(x) > fabsf(z) ? 0 : fabsf(y) > fabsf(z) ? 1 : 2;
    float major = axis == 0 ? x : axis == 1 ? y : z, size = fabsf(major);
    float s = axis == 0 ? -z / major : axis == 1 ? x / size : x / major, t = axis == 1 ? z / major : -y / size;
    return __nbgpu::sample<T>(object, 2, (s + 1) / 2, (t + 1) / 2, 0, 2 * axis + (major < 0));
}

#define _MODE _API(SurfaceBoundaryMode) mode = _API(BoundaryModeTrap)
#define _SURFACE(name, y, z, ...) \
    template <class T> __NBGPU_DEVICE_FN T name##read(_API(SurfaceObject_t) object, __VA_ARGS__, _MODE) { \
        T *place = __nbgpu::on_surface<T>(object, x, y, z, mode); \
        return place ? *place : T{}; \
    } \
    template <class T> __NBGPU_DEVICE_FN void name##read(T *result, _API(SurfaceObject_t) object, __VA_ARGS__, \
                                                         _MODE) { \
        T *place = __nbgpu::on_surface<T>(object, x, y, z, mode); \
        *result = place ? *place : T{}; \
    } \
    template <class T> __NBGPU_DEVICE_FN void name##write(T value, _API(SurfaceObject_t) object, __VA_ARGS__, _MODE) { \
        if (T *place = __nbgpu::on_surface<T>(object, x, y, z, mode)) *place = value; \
    }
_SURFACE(surf1D, 0, 0, int x)
_SURFACE(surf2D, y, 0, int x, int y)
_SURFACE(surf3D, y, z, int x, int y, int z)
#undef _SURFACE
#undef _MODE

#include "api/arrays.h"
