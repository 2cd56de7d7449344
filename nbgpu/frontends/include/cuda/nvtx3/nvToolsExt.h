// Marks for NVIDIA's profilers. With no profiler attached they do nothing, here as on a GPU.
#pragma once

#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE ((uint16_t)sizeof(nvtxEventAttributes_t))
#define NVTX_NO_PUSH_POP_TRACKING (-2)

typedef uint64_t nvtxRangeId_t;
typedef struct nvtxDomainRegistration_st *nvtxDomainHandle_t;
typedef struct nvtxStringRegistration_st *nvtxStringHandle_t;

enum nvtxColorType_t { NVTX_COLOR_UNKNOWN, NVTX_COLOR_ARGB };
enum nvtxMessageType_t {
    NVTX_MESSAGE_UNKNOWN, NVTX_MESSAGE_TYPE_ASCII, NVTX_MESSAGE_TYPE_UNICODE, NVTX_MESSAGE_TYPE_REGISTERED
};
enum nvtxPayloadType_t {
    NVTX_PAYLOAD_UNKNOWN, NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, NVTX_PAYLOAD_TYPE_INT64, NVTX_PAYLOAD_TYPE_DOUBLE,
    NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, NVTX_PAYLOAD_TYPE_INT32, NVTX_PAYLOAD_TYPE_FLOAT
};
union nvtxMessageValue_t { const char *ascii; const wchar_t *unicode; nvtxStringHandle_t registered; };
typedef struct nvtxEventAttributes_v2 {
    uint16_t version, size;
    uint32_t category;
    int32_t colorType;
    uint32_t color;
    int32_t payloadType, reserved0;
    union payload_t {
        uint64_t ullValue; int64_t llValue; double dValue; uint32_t uiValue; int32_t iValue; float fValue;
    } payload;
    int32_t messageType;
    nvtxMessageValue_t message;
} nvtxEventAttributes_t;

#define _MARKS(prefix, form, ...) \
    inline int prefix##RangePush##form(__VA_ARGS__) { return NVTX_NO_PUSH_POP_TRACKING; } \
    inline nvtxRangeId_t prefix##RangeStart##form(__VA_ARGS__) { return 0; } \
    inline void prefix##Mark##form(__VA_ARGS__) {}
#define _NAMES(form, Text) \
    _MARKS(nvtx, form, Text) \
    inline nvtxDomainHandle_t nvtxDomainCreate##form(Text) { return nullptr; } \
    inline nvtxStringHandle_t nvtxDomainRegisterString##form(nvtxDomainHandle_t, Text) { return nullptr; } \
    inline void nvtxDomainNameCategory##form(nvtxDomainHandle_t, uint32_t, Text) {} \
    inline void nvtxNameCategory##form(uint32_t, Text) {} \
    inline void nvtxNameOsThread##form(uint32_t, Text) {} \
    inline void nvtxNameCudaDevice##form(int, Text) {} \
    inline void nvtxNameCudaStream##form(cudaStream_t, Text) {} \
    inline void nvtxNameCudaEvent##form(cudaEvent_t, Text) {}
_NAMES(A, const char *)
_NAMES(W, const wchar_t *)
_MARKS(nvtx, Ex, const nvtxEventAttributes_t *)
_MARKS(nvtxDomain, Ex, nvtxDomainHandle_t, const nvtxEventAttributes_t *)
#undef _NAMES
#undef _MARKS

inline void nvtxInitialize(const void *) {}
inline int nvtxRangePop() { return NVTX_NO_PUSH_POP_TRACKING; }
inline void nvtxRangeEnd(nvtxRangeId_t) {}
inline int nvtxDomainRangePop(nvtxDomainHandle_t) { return NVTX_NO_PUSH_POP_TRACKING; }
inline void nvtxDomainRangeEnd(nvtxDomainHandle_t, nvtxRangeId_t) {}
inline void nvtxDomainDestroy(nvtxDomainHandle_t) {}

#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
#define nvtxMark nvtxMarkA
#define nvtxNameCategory nvtxNameCategoryA
#define nvtxNameOsThread nvtxNameOsThreadA
#define nvtxNameCudaDevice nvtxNameCudaDeviceA
#define nvtxNameCudaStream nvtxNameCudaStreamA
#define nvtxNameCudaEvent nvtxNameCudaEventA
