// OpenCL C's images, in CUDA's words: pixels in ordinary memory, sampled by arithmetic.
// The engine includes all of this through builtins_images.h. A port takes the sections that it needs, in the format
// of porting/library.py, without the lines that start with CHECK. opencl_fault_messages.py words those mistakes.

//: sampler_t
typedef unsigned sampler_t;

//: image[123]d(_array|_buffer)?_t
// The pixels lie row after row with no gaps. `size` is along x, y and z; the layers of an array take the next axis.
template <int Axes, bool Layered = false> struct image_of {
    unsigned char* pixels;
    int size[3];
    int order, type;  // Such as CLK_RGBA and CLK_UNORM_INT8.
};
typedef image_of<1> image1d_t, image1d_buffer_t;
typedef image_of<2> image2d_t;
typedef image_of<3> image3d_t;
typedef image_of<1, true> image1d_array_t;
typedef image_of<2, true> image2d_array_t;

//: get_image_width
template <class Image> __device__ inline int get_image_width(const Image& image) { return image.size[0]; }

//: get_image_height
template <class Image> __device__ inline int get_image_height(const Image& image) { return image.size[1]; }

//: get_image_depth
template <class Image> __device__ inline int get_image_depth(const Image& image) { return image.size[2]; }

//: get_image_array_size
template <int Axes> __device__ inline size_t get_image_array_size(const image_of<Axes, true>& image) { return image.size[Axes]; }

//: get_image_channel_order
template <class Image> __device__ inline int get_image_channel_order(const Image& image) { return image.order; }

//: get_image_channel_data_type
template <class Image> __device__ inline int get_image_channel_data_type(const Image& image) { return image.type; }

//: get_image_dim
template <bool Layered> __device__ inline int2 get_image_dim(const image_of<2, Layered>& image) {
    return int2{image.size[0], image.size[1]};
}
__device__ inline int4 get_image_dim(const image3d_t& image) { return int4{image.size[0], image.size[1], image.size[2], 0}; }

//: image_point
template <class T> struct image_point { T along[3]; };
__device__ inline image_point<int> point_of(int at) { return {{at, 0, 0}}; }
__device__ inline image_point<int> point_of(int2 at) { return {{at.x, at.y, 0}}; }
__device__ inline image_point<int> point_of(int4 at) { return {{at.x, at.y, at.z}}; }
__device__ inline image_point<float> point_of(float at) { return {{at, 0, 0}}; }
__device__ inline image_point<float> point_of(float2 at) { return {{at.x, at.y, 0}}; }
__device__ inline image_point<float> point_of(float4 at) { return {{at.x, at.y, at.z}}; }

//: channels_of
//+ CLK_RGBA
// A hexadecimal digit for each of red, green, blue and alpha, from the right: its channel, or 4 for zero and 5 for one.
// The fifth digit counts the channels.
__device__ inline int channels_of(int order) {
    return order == CLK_RGBA ? 0x43210 : order == CLK_R ? 0x15440 : order == CLK_RG ? 0x25410 : order == CLK_BGRA ? 0x43012
        : order == CLK_ARGB ? 0x40321 : order == CLK_ABGR ? 0x40123 : order == CLK_A ? 0x10444 : order == CLK_RA ? 0x21440
        : order == CLK_LUMINANCE ? 0x15000 : 0x10000;
}

//: locate_pixel
//+ image_point
// The pixel's number, or -1 if it is outside.
template <int Axes, bool Layered> __device__ inline long long locate_pixel(const image_of<Axes, Layered>& image, image_point<int> at) {
    long long number = 0;
    bool is_inside = true;
#pragma unroll
    for (int axis = Axes + Layered - 1; axis >= 0; --axis) {
        is_inside &= unsigned(at.along[axis]) < unsigned(image.size[axis]);
        number = number * image.size[axis] + at.along[axis];
    }
    return is_inside ? number : -1;
}

//: bits_of_channel
//+ CLK_FLOAT
__device__ inline int bits_of_channel(int type) {
    if (type == CLK_FLOAT || type == CLK_SIGNED_INT32 || type == CLK_UNSIGNED_INT32) return 32;
    return type == CLK_UNORM_INT8 || type == CLK_SNORM_INT8 || type == CLK_SIGNED_INT8 || type == CLK_UNSIGNED_INT8 ? 8 : 16;
}

//: decode_channel
//+ bits_of_channel
// The channel is in the lowest bits of `word`.
__device__ inline void decode_channel(unsigned word, int type, unsigned& value) { value = word & ~0u >> (32 - bits_of_channel(type)); }
__device__ inline void decode_channel(unsigned word, int type, int& value) {
    value = int(word << (32 - bits_of_channel(type))) >> (32 - bits_of_channel(type));
}
__device__ inline void decode_channel(unsigned word, int type, float& value) {
    if (type == CLK_FLOAT) value = __uint_as_float(word);
    else if (type == CLK_UNORM_INT8) value = int(word & 0xff) / 255.0f;
    else if (type == CLK_UNORM_INT16) value = int(word & 0xffff) / 65535.0f;
    else if (type == CLK_SNORM_INT8) value = fmaxf((signed char)word / 127.0f, -1.0f);
    else if (type == CLK_SNORM_INT16) value = fmaxf(short(word) / 32767.0f, -1.0f);
    else value = __half2float(__ushort_as_half((unsigned short)word));
}

//: kept_within
template <class T> __device__ inline T kept_within(T value, T least, T most) { return value < least ? least : value > most ? most : value; }

//: encode_channel
//+ bits_of_channel kept_within
// Only the channel's own bits of the result count.
__device__ inline unsigned encode_channel(unsigned value, int type) {
    unsigned most = ~0u >> (32 - bits_of_channel(type));
    return value < most ? value : most;
}
__device__ inline unsigned encode_channel(int value, int type) {
    int most = 0x7fffffff >> (32 - bits_of_channel(type));
    return kept_within(value, -most - 1, most);
}
__device__ inline unsigned encode_channel(float value, int type) {
    if (type == CLK_FLOAT) return __float_as_uint(value);
    if (type == CLK_HALF_FLOAT) return __half_as_ushort(__float2half(value));
    bool is_signed = type == CLK_SNORM_INT8 || type == CLK_SNORM_INT16;
    float most = (1 << (bits_of_channel(type) - is_signed)) - 1;
    return value != value ? 0 : int(rintf(kept_within(value * most, is_signed ? -most - 1 : 0.0f, most)));
}

//: read_pixel
//+ locate_pixel channels_of decode_channel
// Outside the image every channel is zero.
template <class V, class T, int Axes, bool Layered>
__device__ inline V read_pixel(const image_of<Axes, Layered>& image, image_point<int> at, bool has_border = false) {
    CHECK(suits(image.type, T()), "type");
    CHECK_EACH_AXIS(image, at, !has_border, false);
    long long number = locate_pixel(image, at);
    int channels = channels_of(image.order), bits = bits_of_channel(image.type), size = (channels >> 16) * bits / 8;
    uint4 words = {};
    if (number >= 0) {
        if (size == 16) words = ((const uint4*)image.pixels)[number];
        else if (size == 4) words.x = ((const unsigned*)image.pixels)[number];
        else if (size == 2) words.x = ((const unsigned short*)image.pixels)[number];
        else if (size == 1) words.x = image.pixels[number];
        else {
            unsigned long long both = ((const unsigned long long*)image.pixels)[number];
            words.x = unsigned(both), words.y = unsigned(both >> 32);
        }
    }
    T color[4];
#pragma unroll
    for (int part = 0; part < 4; ++part) {
        int channel = channels >> 4 * part & 15, start = channel * bits;
        unsigned word = start < 32 ? words.x : start < 64 ? words.y : start < 96 ? words.z : words.w;
        decode_channel(word >> start % 32, image.type, color[part]);
        if (channel >= 4) color[part] = channel - 4;
    }
    return V{color[0], color[1], color[2], color[3]};
}

//: write_pixel
//+ locate_pixel channels_of encode_channel
// A write outside the image is dropped. An image of intensity or luminance takes only red.
template <class T, class V, int Axes, bool Layered>
__device__ inline void write_pixel(const image_of<Axes, Layered>& image, image_point<int> at, V given) {
    CHECK(suits(image.type, T()), "type");
    CHECK_EACH_AXIS(image, at, true, true);
    long long number = locate_pixel(image, at);
    int channels = channels_of(image.order), bits = bits_of_channel(image.type), size = (channels >> 16) * bits / 8;
    if (number < 0) return;
    T color[4] = {given.x, given.y, given.z, given.w};
    uint4 words = {};
#pragma unroll
    for (int part = 0; part < 4; ++part) {
        int channel = channels >> 4 * part & 15, start = channel * bits;
        bool is_kept = channel < 4 && (part == 0 || channel != (channels & 15));
        unsigned word = is_kept ? (encode_channel(color[part], image.type) & ~0u >> (32 - bits)) << start % 32 : 0;
        words.x |= start / 32 == 0 ? word : 0, words.y |= start / 32 == 1 ? word : 0;
        words.z |= start / 32 == 2 ? word : 0, words.w |= start / 32 == 3 ? word : 0;
    }
    if (size == 16) ((uint4*)image.pixels)[number] = words;
    else if (size == 8) ((unsigned long long*)image.pixels)[number] = (unsigned long long)words.y << 32 | words.x;
    else if (size == 4) ((unsigned*)image.pixels)[number] = words.x;
    else if (size == 2) ((unsigned short*)image.pixels)[number] = words.x;
    else image.pixels[number] = words.x;
}

//: sample_image
//+ sampler_t CLK_ADDRESS_NONE read_pixel kept_within
// The pixel that stands for the one at `place`.
__device__ inline int addressed(int place, int size, unsigned mode) {
    if (mode == CLK_ADDRESS_REPEAT) return place < 0 ? place + size : place >= size ? place - size : place;
    return mode == CLK_ADDRESS_NONE || mode == CLK_ADDRESS_CLAMP ? place : kept_within(place, 0, size - 1);
}

template <class V, class T, int Axes, bool Layered>
__device__ inline V sample_image(const image_of<Axes, Layered>& image, sampler_t sampler, image_point<int> at) {
    unsigned mode = sampler & 14;
    CHECK(!(sampler & (CLK_NORMALIZED_COORDS_TRUE | CLK_FILTER_LINEAR)) && mode < CLK_ADDRESS_REPEAT, "integers");
#pragma unroll
    for (int axis = 0; axis < Axes + Layered; ++axis)
        at.along[axis] = addressed(at.along[axis], image.size[axis], axis < Axes ? mode : CLK_ADDRESS_CLAMP_TO_EDGE);
    return read_pixel<V, T>(image, at, mode == CLK_ADDRESS_CLAMP);
}

template <class V, class T, int Axes, bool Layered>
__device__ inline V sample_image(const image_of<Axes, Layered>& image, sampler_t sampler, image_point<float> at) {
    unsigned mode = sampler & 14;
    bool is_linear = sampler & CLK_FILTER_LINEAR;
    CHECK(!is_linear || T(0.5f) != 0, "linear");
    CHECK(sampler & CLK_NORMALIZED_COORDS_TRUE || mode < CLK_ADDRESS_REPEAT, "repeat");
    image_point<int> low = {};
    float beyond[Axes];
#pragma unroll
    for (int axis = 0; axis < Axes; ++axis) {
        float place = at.along[axis];
        if (mode == CLK_ADDRESS_REPEAT) place -= floorf(place);
        if (mode == CLK_ADDRESS_MIRRORED_REPEAT) place = fabsf(place - 2 * rintf(place / 2));
        if (sampler & CLK_NORMALIZED_COORDS_TRUE) place *= image.size[axis];
        place = fminf(fmaxf(is_linear ? place - 0.5f : place, -1e9f), 1e9f);
        low.along[axis] = int(floorf(place));
        beyond[axis] = is_linear ? place - floorf(place) : 0;
    }
    if constexpr (Layered) low.along[Axes] = int(fminf(fmaxf(rintf(at.along[Axes]), 0.0f), image.size[Axes] - 1.0f));
    T sum[4] = {};
    for (int corner = 0; corner < (is_linear ? 1 << Axes : 1); ++corner) {
        image_point<int> pixel = low;
        float weight = 1;
#pragma unroll
        for (int axis = 0; axis < Axes; ++axis) {
            pixel.along[axis] = addressed(low.along[axis] + (corner >> axis & 1), image.size[axis], mode);
            weight *= corner >> axis & 1 ? beyond[axis] : 1 - beyond[axis];
        }
        if (weight == 0) continue;
        V color = read_pixel<V, T>(image, pixel, mode == CLK_ADDRESS_CLAMP);
        if (!is_linear) return color;
        sum[0] += weight * color.x, sum[1] += weight * color.y, sum[2] += weight * color.z, sum[3] += weight * color.w;
    }
    return V{sum[0], sum[1], sum[2], sum[3]};
}

//: read_image(f|u?i)
//+ read_pixel
template <class I, class P> __device__ inline float4 read_imagef(const I& image, P at) { return read_pixel<float4, float>(image, point_of(at)); }
template <class I, class P> __device__ inline int4 read_imagei(const I& image, P at) { return read_pixel<int4, int>(image, point_of(at)); }
template <class I, class P> __device__ inline uint4 read_imageui(const I& image, P at) { return read_pixel<uint4, unsigned>(image, point_of(at)); }

//: sampled_read_image(f|u?i)
//+ sample_image
template <class I, class P> __device__ inline float4 read_imagef(const I& image, sampler_t sampler, P at) {
    return sample_image<float4, float>(image, sampler, point_of(at));
}
template <class I, class P> __device__ inline int4 read_imagei(const I& image, sampler_t sampler, P at) {
    return sample_image<int4, int>(image, sampler, point_of(at));
}
template <class I, class P> __device__ inline uint4 read_imageui(const I& image, sampler_t sampler, P at) {
    return sample_image<uint4, unsigned>(image, sampler, point_of(at));
}

//: write_image(f|u?i)
//+ write_pixel
template <class I, class P> __device__ inline void write_imagef(const I& image, P at, float4 color) { write_pixel<float>(image, point_of(at), color); }
template <class I, class P> __device__ inline void write_imagei(const I& image, P at, int4 color) { write_pixel<int>(image, point_of(at), color); }
template <class I, class P> __device__ inline void write_imageui(const I& image, P at, uint4 color) { write_pixel<unsigned>(image, point_of(at), color); }
