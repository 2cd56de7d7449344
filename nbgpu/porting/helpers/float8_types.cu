// The types of one 8-bit format, for float8.cu. FORMAT stands for its name, and IS_E5M2 is true or false.
struct __nv_fp8_FORMAT {
    unsigned char __x;
    __nv_fp8_FORMAT() = default;
    __device__ __nv_fp8_FORMAT(float a) { __x = fp8_bits(a, true, IS_E5M2); }
    __device__ __nv_fp8_FORMAT(double a) { __x = fp8_bits(a, true, IS_E5M2); }
    __device__ __nv_fp8_FORMAT(int a) { __x = fp8_bits((float)a, true, IS_E5M2); }
    explicit __device__ operator float() const { return fp8_value(__x, IS_E5M2); }
    explicit __device__ operator __half() const { return __half(fp8_value(__x, IS_E5M2)); }
};
struct __nv_fp8x2_FORMAT {
    unsigned short __x;
    __nv_fp8x2_FORMAT() = default;
    __device__ __nv_fp8x2_FORMAT(float2 a) { __x = fp8_bits(a.x, true, IS_E5M2) | fp8_bits(a.y, true, IS_E5M2) << 8; }
    __device__ __nv_fp8x2_FORMAT(__half2 a) { __x = __nv_fp8x2_FORMAT(__half22float2(a)).__x; }
    explicit __device__ operator float2() const { return make_float2(fp8_value(__x, IS_E5M2), fp8_value(__x >> 8, IS_E5M2)); }
    explicit __device__ operator __half2() const { return __float22half2_rn(float2(*this)); }
};
struct __nv_fp8x4_FORMAT {
    unsigned __x;
    __nv_fp8x4_FORMAT() = default;
    __device__ __nv_fp8x4_FORMAT(float4 a) {
        __x = __nv_fp8x2_FORMAT(make_float2(a.x, a.y)).__x | (unsigned)__nv_fp8x2_FORMAT(make_float2(a.z, a.w)).__x << 16;
    }
    explicit __device__ operator float4() const {
        return make_float4(fp8_value(__x, IS_E5M2), fp8_value(__x >> 8, IS_E5M2), fp8_value(__x >> 16, IS_E5M2), fp8_value(__x >> 24, IS_E5M2));
    }
};
