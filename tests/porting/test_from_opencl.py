"""OpenCL C to CUDA and HIP. The original on the engine is the oracle."""

import numpy as np
import pytest

import nbgpu

FEATURES = {
    "what C++ forbids": """
typedef enum { LOW, HIGH } Level;
typedef unsigned int uint;
float norm(float class, float new) { return class + new; }
inline void fill(__global void* memory, int at, float v) { __global float* p = memory; p[at] = v; }
__constant int sizes[] = {1, 2.5f, 3};
__constant float2 corner = (float2)(0.5f);
__kernel void k(__global const float* x, __global float* out, __local float* a, __local uchar* b) {
    int blockDim = get_local_size(0), this = get_local_id(0);
    Level level = this % 2;
    float pair[2] = {this, blockDim};
    uint mask = 1u << (this + 20);
    fill(out, this, norm(pair[0], pair[1]) + level + sizes[this % 3] + corner.y + (mask >> 12) + FLT_EPSILON);
}""",
    "indices of 64 bits": """
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define REAL double
#else
#define REAL char
#endif
#define ID get_global_id(0)
__kernel void k(__global const float* x, __global float* out, __local float* a, __local uchar* b) {
    __global const float* next = x + 1;
    REAL v = next[get_local_id(0) - 1] + (get_local_id(0) - 1) % 7 + 100 / get_global_size(0) + ID * 2 + min(get_global_id(0), (size_t)9);
    for (int axis = 0; axis < 4; ++axis) v += get_global_size(axis);
    out[ID] = v;
}""",
    "local parameters": """
kernel void k(global const float* x, global float* out, local float* restrict a, local uchar* b) {
    local float own[64];
    local float* p = own;
    size_t i = get_local_id(0);
    a[i] = x[i], b[i] = i, p[i] = 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = a[63 - i] + b[63 - i] + own[0];
}""",
    "vectors of three": """
typedef struct { float3 at; float mass; } Body;
#define UP (float3)(0, 1, 0)
__kernel void k(__global const float* x, __global float* out, __local float* a, __local uchar* b) {
    int i = get_global_id(0);
    float3 p = ((__global const float3*)x)[i % 16], q = 1;
    p.xy *= 2;
    p += normalize(cross(p, UP)) * 0.5f - q;
    Body body = {p, 2};
    out[i] = dot(clamp(body.at, -0.5f, 1.0f), -p.zyx) + sizeof(Body) + convert_int3(p * 9).y + mix(p, q, 0.25f).z;
}""",
}
X = np.random.default_rng(5).random(64, np.float32)


def result(module):
    out = np.zeros(64, np.float32)
    module["k"].over(64, block=64)(X, out, nbgpu.local(260), nbgpu.local(64))
    return out


@pytest.mark.parametrize("target", ["cuda", "hip"])
@pytest.mark.parametrize("name", FEATURES)
def test_a_feature_gives_the_originals_result(name, target):
    ported = nbgpu.port(FEATURES[name], target).compile()
    np.testing.assert_allclose(result(ported), result(nbgpu.compile(FEATURES[name])), rtol=1e-5)


SCALE = """\
__kernel void scale(__global float* x, const float a) {
    int i = get_global_id(0);  // __global stays in a comment
    x[i] *= a;
}
"""


def test_a_simple_kernel_reads_as_a_person_would_write_it():
    assert nbgpu.port(SCALE, "cuda").source == (
        "__global__ void scale(float* x, const float a) {\n"
        "    int i = blockIdx.x * blockDim.x + threadIdx.x;  // __global stays in a comment\n"
        "    x[i] *= a;\n"
        "}\n"
    )


def test_over_stays_exact():
    module, x = nbgpu.port(SCALE, "cuda").compile(), np.ones(1001, np.float32)
    launch = module["scale"].over(1001)(x, 2)
    assert (module.lang, launch.grid[0] * launch.block[0], x.sum()) == ("cuda", 1001, 2002)


def test_depth_images_are_a_manual_note():
    port = nbgpu.port("\n__kernel void k(__read_only image2d_depth_t picture) {}", "cuda")
    assert [(note.code, note.line) for note in port.notes if note.level == "manual"] == [("untranslated", 2)]
    assert "depth and multisample images" in str(port)
