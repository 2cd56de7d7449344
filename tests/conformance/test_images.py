"""OpenCL's images and samplers. The oracles are NumPy, by the specification's rules, and PoCL."""

import itertools

import numpy as np
import pytest

import nbgpu
from tests.conformance.table import f16, f32, i8, i16, i32, u8, u16, u32
from tests.conformance.test_opencl_2 import CL3, a_driver, compiled
from tests.support import vendors

SOURCE = """
constant sampler_t BORDER = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
float4 look(read_only image2d_t picture, int2 at) { return read_imagef(picture, BORDER, at); }
kernel void convert(read_only image2d_t from, write_only image2d_t to, global float4* seen) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 color = look(from, at - (int2)(1, 0));
    seen[at.y * get_image_width(from) + at.x] = color;
    write_imagef(to, at, 1.5f * color);
}
kernel void integers(read_only image1d_array_t a, read_only image1d_buffer_t b, write_only image3d_t c,
                     write_only image1d_t d) {
    int x = get_global_id(0), y = get_global_id(1);
    int4 sizes = get_image_dim(c) + (int4)(0, 0, 0, get_image_array_size(a) + (get_image_channel_order(a) == CLK_RGBA));
    write_imagei(c, (int4)(x, y, 1, 0), read_imagei(a, (int2)(x, y)) + sizes);
    if (y == 0) write_imageui(d, x, read_imageui(b, x) * 2);
}
kernel void sample(read_only image3d_t cube, read_only image2d_array_t stack, sampler_t how, global const float4* at,
                   global float4* out) {
    int i = get_global_id(0);
    out[2 * i] = read_imagef(cube, how, at[i]);
    out[2 * i + 1] = read_imagef(stack, how, at[i]);
}"""
# What each of red, green, blue and alpha is, among the channels followed by zero and one.
ORDERS = {"RGBA": (0, 1, 2, 3), "BGRA": (2, 1, 0, 3), "R": (0, -2, -2, -1), "A": (-2, -2, -2, 0)}
ORDERS |= {"RG": (0, 1, -2, -1), "ARGB": (1, 2, 3, 0), "ABGR": (3, 2, 1, 0), "RA": (0, -2, -2, 1)}
ORDERS |= {"INTENSITY": (0, 0, 0, 0), "LUMINANCE": (0, 0, 0, -1)}
PADDING = {"clamp": "constant", "clamp_to_edge": "edge", "repeat": "wrap", "mirrored_repeat": "symmetric"}


def check_formats(module, rng, orders, dtypes):
    for order, dtype in itertools.product(orders, dtypes):
        parts, is_whole = ORDERS[order], np.dtype(dtype).kind != "f"
        count, most = max(parts) + 1, np.iinfo(dtype).max if is_whole else 1
        pixels = (rng.uniform(-(np.dtype(dtype).kind != "u"), 1, (3, 5, count)) * most).astype(dtype)
        pixels = pixels // 2 * 2 if is_whole else pixels  # So that no product lies halfway between two steps.
        out, seen = np.zeros_like(pixels), np.zeros((3, 5, 4), f32)
        module["convert"].over(5, 3)(*(nbgpu.image(each, order, normalized=is_whole) for each in (pixels, out)), seen)
        moved = np.pad(pixels.astype(float), ((0, 0), (1, 0), (0, 0)))[:, :-1]
        wanted = np.dstack([np.maximum(moved / most, -1), np.zeros((3, 5)), np.ones((3, 5))])[..., parts]
        np.testing.assert_allclose(seen, wanted, atol=1e-6, err_msg=f"{order} {dtype}")
        stored = np.clip(1.5 * moved, np.iinfo(dtype).min, most) if is_whole else 1.5 * moved
        np.testing.assert_allclose(out, stored.astype(dtype), rtol=1e-3 * (not is_whole), err_msg=f"{order} {dtype}")


def check_integers(module, rng):
    for signed, unsigned in ((i8, u8), (i16, u16), (i32, u32)):
        a, b = rng.integers(-128, 128, (3, 6, 4)).astype(signed), rng.integers(0, 256, (6, 4)).astype(unsigned)
        a[0, 0] = 127
        c, d = np.full((2, 3, 6, 4), 9, signed), nbgpu.zeros((6, 4), unsigned, device=module.options.device)
        module["integers"].over(6, 3)(a, b, c, d)
        np.testing.assert_array_equal(c[1], np.minimum(a + np.array([6, 3, 2, 4]), np.iinfo(signed).max))
        np.testing.assert_array_equal(d.get(), np.minimum(b.astype(int) * 2, np.iinfo(unsigned).max))
        assert (c[0] == 9).all()


def sampled(pixels, places, addressing, filter):
    """`places` count pixels, along the array's own axes."""
    padded = np.pad(pixels, [(16, 16)] * len(places) + [(0, 0)], PADDING[addressing])
    for place in places:
        low, part = divmod(place + 16 - 0.5 * (filter == "linear"), 1)
        part *= filter == "linear"
        padded = (1 - part) * padded[int(low)] + part * padded[int(low) + 1]
    return padded


def check_samplers(module, rng):
    pixels, out = rng.random((3, 4, 5, 4), f32), np.zeros((24, 2, 4), f32)
    for addressing, filter in itertools.product(PADDING, ("nearest", "linear")):
        normalized = addressing != "clamp"
        scale = np.array([5, 4, 3]) if normalized else np.ones(3)
        at = np.zeros((24, 4), f32)
        at[:, :3] = rng.uniform(-3, 8, (24, 3)) / scale
        how = nbgpu.sampler(addressing, filter, normalized=normalized)
        module["sample"].over(24)(pixels, pixels[::-1], how, at, out)  # Images that are only read may overlap.
        for (x, y, z), layer, (of_cube, of_stack) in zip(at[:, :3] * scale, at[:, 2], out, strict=True):
            np.testing.assert_allclose(of_cube, sampled(pixels, (z, y, x), addressing, filter), atol=1e-5)
            flat = pixels[::-1][int(np.clip(np.rint(layer), 0, 2))]
            np.testing.assert_allclose(of_stack, sampled(flat, (y, x), addressing, filter), atol=1e-5)


def check_all(module, orders=ORDERS):
    rng = np.random.default_rng(3)
    check_formats(module, rng, orders, [u8])
    check_formats(module, rng, ["RGBA"], [i8, u16, i16, f16, f32])
    check_formats(module, rng, list(orders)[-1:], [i16])
    check_integers(module, rng)
    check_samplers(module, rng)


@pytest.mark.filterwarnings("error")
def test_formats_and_samplers_under_the_checker():
    check_all(compiled(SOURCE, flags=[], check=True))


@pytest.mark.sweep
def test_as_lanes():
    check_all(compiled(SOURCE, "cpu:wave64", lowering="lanes"))


@pytest.mark.vendor
def test_on_pocl():
    module = compiled(SOURCE, a_driver())
    check_all(module, ["RGBA", "BGRA", "ARGB", "A"])  # Its border for R and RG lacks the alpha of 1.
    with pytest.raises(nbgpu.Error, match="no image2d_t of LUMINANCE"):
        check_formats(module, np.random.default_rng(0), ["LUMINANCE"], [u8])


@pytest.mark.parametrize("architecture", ["sm_75", "gfx90a"])
@pytest.mark.vendor
def test_a_port_gives_the_same_and_its_vendor_compiles_it(architecture):
    port = nbgpu.port(SOURCE, vendors.TARGETS[architecture])
    check_all(port.compile(device="cpu"))
    vendors.compile_for(architecture, port.source)


MISTAKES = """
kernel void k(read_write image2d_t both, read_only image2d_t other, sampler_t how, int way, int2 at) {
    if (way == 0) write_imagef(both, at, read_imagef(both, (int2)(0)) + 1);
    if (way == 1) write_imagef(both, (int2)(0), read_imagef(other, how, at));
    if (way == 2) read_imagei(other, how, convert_float2(at));
}"""


def test_what_is_undefined_is_a_fault():
    k, pixels = compiled(MISTAKES, flags=CL3)["k"], np.zeros((3, 5), f32)
    none, linear = nbgpu.sampler("none"), nbgpu.sampler(filter="linear")
    for other, how, way, at, line, words in [
        (f32, none, 0, (5, 0), 3, "wrote outside the image `both`.*x is 5, but its width is 5"),
        (f32, none, 1, (0, -1), 4, "read outside the image `other`.*y is -1, but its height is 3"),
        (u8, none, 1, (0, 0), 4, "`other` has channels of UNSIGNED_INT8.*normalized=True"),
        (f32, linear, 1, (0, 0), 4, "integer coordinates"),
        (i32, linear, 2, (0, 0), 5, "linear filtering of integers"),
    ]:
        with pytest.raises(nbgpu.KernelFault, match=f"(?s){words}") as fault:
            k[1, 1](pixels, pixels.astype(other), how, way, at)
        assert fault.value.findings[0].line == line
    assert "race" in [finding.kind for finding in k[1, 2].check(pixels, pixels.copy(), none, 0, (0, 0)).findings]
    k.options(bounds=False)[1, 1](pixels, pixels.copy(), none, 0, (5, 0))
    assert not pixels.any()

    for other, how, words in [
        (np.zeros((3, 5, 3), u8), none, "add a fourth channel"),
        (np.zeros((3, 5)), none, "float32"),
        (np.zeros(5, f32), none, r"shape \(height, width\)"),
        (nbgpu.image(pixels, "bgra"), none, "4 for BGRA"),
        (nbgpu.image(pixels, normalized=True), none, "normalized channels of int8"),
        (pixels.copy(), 18, "nbgpu.sampler"),
    ]:
        with pytest.raises(nbgpu.ArgumentError, match=words):
            k[1, 1](pixels, other, how, 0, (0, 0))
    with pytest.raises(nbgpu.ArgumentError, match="normalized=True"):
        nbgpu.sampler("repeat")
