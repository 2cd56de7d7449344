"""Extensions, held against PyTorch's own operators on the CPU."""

import _thread
import gc
import sys
import weakref
from pathlib import Path

import pytest

import nbgpu
from tests.compat.torch_support import with_stand_in

pytestmark = pytest.mark.vendor

FILE = Path(__file__).with_name("torch_extension.cu")


def line_of(mark):
    return next(number for number, row in enumerate(FILE.read_text().split("\n"), 1) if row.endswith(f"// {mark}"))


@pytest.fixture(scope="module")
def torch():
    with with_stand_in() as torch:
        yield torch


@pytest.fixture(scope="module")
def ext(torch, cxx_library):
    return torch.utils.cpp_extension.load("tested", [FILE], extra_cuda_cflags=["-O3 -Xptxas -O3", "-lineinfo"])


def test_a_wrapper_launches_its_kernel(torch, ext):
    x = torch.randn(5, 40)
    y = ext.scale(x.cuda().t(), by=3)
    assert y.device == torch.device("cuda:0")
    assert torch.equal(y.cpu(), 3 * x.t())
    assert torch.equal(ext.scale(y + 1).cpu(), 2 * (3 * x.t() + 1))
    assert (ext.TILE, ext.__doc__) == (64, "For the tests.")
    assert "scale(x: torch.Tensor, by: float = 2.0) -> torch.Tensor\n\nMultiplies." in ext.scale.__doc__


@pytest.mark.parametrize("can_move", [True, False], ids=["in place", "older PyTorch"])
def test_a_kernel_writes_through_a_view(torch, ext, can_move, monkeypatch):
    monkeypatch.setattr("nbgpu.compat.torch.storages.CAN_MOVE", can_move)
    whole = torch.arange(12.0, device="cuda").view(3, 4)
    earlier_view = whole[2]
    ext.scale_into(whole[0], whole[2], -1, 4)
    assert earlier_view.tolist() == [0, -1, -2, -3]
    assert ext.scale(whole)[1].tolist() == [8, 10, 12, 14]


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_dispatch_and_accessors(torch, ext, dtype):
    x = torch.randn(7, 5).to(getattr(torch, dtype)).t()
    torch.testing.assert_close(ext.row_sums(x.cuda()).cpu(), x.sum(1))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_operators_in_cxx_are_pytorchs(torch, ext, device):
    a, b = torch.randn(3, 4), torch.randn(3, 4)
    changed = torch.stack([torch.full((4,), 7.0), b[2], torch.tensor([a[2, 0], -1.5, -1.5, -1.5])]) + 1
    expected = [2 * a - b / 4 + 1, a.sigmoid().sum(0, True), a.sum(1, dtype=torch.float64), *a.max(1), changed, a @ b.T]
    expected += [torch.cat([a, b], 1).view(-1, 2), a[..., ::2], a[:, 2:], torch.where(a > 0, a, b), a.half()]
    expected += [a[1, 2].repeat(2), torch.tensor([1, 3, 5]).int(), torch.tensor(0.0), a.std(0)]
    expected += [torch.tensor([1.5, 2.5]), a.clamp(max=0.5), a.argsort(-1, True), a.softmax(-1)]
    expected += [torch.tensor([4, 5]).int()]
    torch.testing.assert_close(ext.algebra(a.to(device), b.to(device)), [one.to(device) for one in expected])


def test_the_host_reads_and_writes_cpu_tensors(torch, ext):
    x = torch.arange(1.0, 9.0, dtype=torch.float64)
    expected = 2 * x[::2].cumsum(0)
    assert torch.equal(ext.running_sums(x[::2]), expected)
    assert x.tolist() == [expected[-1], *range(2, 9)]


def test_values_go_there_and_back(torch, ext):
    x, sizes = torch.ones(2), list(range(-50, 50))
    result = ext.mirror(x, sizes, "zażółć", {"a": 1.5}, torch.bfloat16, False)
    assert result[0] is x
    assert result[1:] == (sizes, "zażółć!", {"a": 1.5}, torch.bfloat16, True)
    assert ext.mirror(None, x.shape, "", {}, torch.int64, True) == (None, [2], "!", {}, torch.int64, False)
    assert (ext.kind(1), ext.kind(1.5)) == ("int", "float")


@pytest.mark.parametrize("args", [(), ("x",), ([1.0],), (object(),), (None, 1, 2)])
def test_arguments_that_do_not_fit(torch, ext, args):
    with pytest.raises(TypeError, match=r"(?s)incompatible function arguments.*x: torch.Tensor, by: float = 2.0"):
        ext.scale(*args)
    assert ext.kind(1) == "int"


def test_tensors_live_as_long_as_cxx_holds_them(torch, ext):
    x = torch.ones(3, device="cuda")
    passed, returned = weakref.ref(x), weakref.ref(ext.scale(x))
    ext.remember(x)
    del x
    gc.collect()
    assert returned() is None
    assert ext.remember(None).tolist() == [4, 4, 4]
    ext.remember(torch.ones(1, device="cuda"))
    assert passed() is None


def test_checks_raise_as_in_pytorch(torch, ext):
    x = torch.ones(4, device="cuda")
    with pytest.raises(RuntimeError) as caught:
        ext.scale(x.cpu())
    assert str(caught.value) == "x is on cpu, with [4] of Float"
    assert f"{line_of('CHECK')} | " in caught.value.__notes__[0]
    with pytest.raises(RuntimeError, match="expected scalar type Float but found Double"):
        ext.scale(x.double())
    with pytest.raises(NotImplementedError, match="\"row_sums\" not implemented for 'Long'"):
        ext.row_sums(x.long())
    with pytest.raises(RuntimeError, match="expected 2 dims but tensor has 1"):
        ext.row_sums(x)
    with pytest.raises(ValueError, match="not so"):
        ext.misbehave("throw", x)
    with pytest.raises(IndexError, match=r"range of \[-1, 0\], but got 5"):
        ext.misbehave("size", x)
    with pytest.raises(RuntimeError, match="same device"):
        ext.misbehave("mix", x)
    with pytest.raises(RuntimeError, match="is invalid for input of size 4") as caught:
        ext.misbehave("view", x)
    assert f"{line_of('VIEW')} | " in caught.value.__notes__[0]


def test_a_kernels_fault_is_raised_at_its_line(torch, ext):
    x = torch.ones(10, device="cuda")
    with pytest.raises(nbgpu.KernelFault, match="past the end of `x`") as caught:
        ext.scale_into(x, torch.ones(64, device="cuda"), 1, 11)
    assert caught.value.findings[0].line == line_of("ACCESS")
    assert isinstance(caught.value, RuntimeError)
    with pytest.raises(nbgpu.KernelFault, match="past the end of `x`") as caught:
        ext.row_sums(x.view(2, 5), extra=1)
    assert caught.value.findings[0].line == line_of("INDEXED")
    for _ in range(2):
        with pytest.raises(nbgpu.KernelFault, match=r"(?s)used a host pointer.*x\.cuda\(\)"):
            ext.scale_into(x.cpu(), x, 1, 10)
    assert ext.scale(x).sum() == 20


def test_many_launches_keep_their_order_and_their_faults(torch, ext):
    x = torch.ones(4, device="cuda")
    assert ext.misbehave("many", x) == 2.0**100
    ext.scale_into(x, x, 1, 4)
    with pytest.raises(nbgpu.KernelFault, match=f"launched at line {line_of('LAUNCH')} "):
        ext.scale_into(x, x, 1, 5)


def test_a_failed_launch_is_raised_unless_the_wrapper_takes_its_error(torch, ext, capsys):
    x = torch.ones(0, device="cuda")
    for call in (lambda: ext.scale(x), lambda: ext.scale_into(x, x, 1, 0)):
        with pytest.raises(RuntimeError, match=r"the grid is \(0, 1, 1\)"):
            call()
    assert ext.misbehave("handled", x) == 9
    assert "the launch of `scale_kernel` failed" in capsys.readouterr().err


def test_a_crash_ends_only_the_call(torch, ext):
    x = torch.ones(4, device="cuda")
    with pytest.raises(nbgpu.ProgramError, match=rf"(?s)used a device pointer.* {line_of('DEREFERENCE')} \|.*x\.cpu"):
        ext.misbehave("read", x)
    with pytest.raises(RuntimeError, match="ended with status 3"):
        ext.misbehave("exit", x)
    assert ext.scale(x).tolist() == [2] * 4
    assert [(row["kind"], row["name"]) for row in nbgpu.history().rows][-1] == ("launch", "scale_kernel")


def test_an_endless_loop_can_be_interrupted(torch, ext, monkeypatch):
    class Interrupting:
        def write(self, text):
            if "looping" in text:
                _thread.interrupt_main()

        def flush(self):
            pass

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(sys, "stdout", Interrupting())
        ext.misbehave("loop", torch.ones(1))
    assert ext.kind(1) == "int"


def test_output_is_shown_before_the_call_returns(ext, capsys):
    ext.greet()
    assert capsys.readouterr().out == "host\nkernel 0\nkernel 1\n"


def test_check_and_profile(torch, ext, capsys):
    x = torch.arange(64.0, device="cuda")
    report = ext.reverse.check(x)
    assert report.kernel == "scale_kernel, reverse_kernel"
    assert any(error.kind == "race" and line_of("RACE") in (error.line, error.other_line) for error in report.errors)
    assert x.tolist() == list(range(64))
    assert ext.scale.check(x).ok
    assert [error.kind for error in ext.scale_into.check(x, x, 1, 65).errors][:1] == ["out-of-bounds"]
    assert ext.scale.profile(x).lines[line_of("ACCESS")].flops == 64
    assert ext.reverse.profile(x, kernel="reverse_kernel").kernel == "reverse_kernel"
    assert ".check(...)" in capsys.readouterr().err  # A plain launch has warned of the race.


def test_pytorchs_profiler_lists_kernels_and_says_whose_times_they_are(torch, ext):
    activities = torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA
    with torch.profiler.profile(activities=activities) as profiled:
        ext.scale(torch.ones(3, device="cuda"))
    table = profiled.key_averages().table(sort_by="cuda_time_total")
    assert "scale_kernel" in table
    assert "a CPU's" in table


def test_an_autograd_function_around_it(torch, ext):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return ext.scale(x, 3)

        @staticmethod
        def backward(ctx, grad):
            return ext.scale(grad, 3) * torch.ones(1, device=grad.device)

    x = torch.randn(6, requires_grad=True)
    Triple.apply(x.cuda().sin()).sum().backward()
    torch.testing.assert_close(x.grad, 3 * x.detach().cos())


def test_torch_library(torch, ext):
    x, ops = torch.ones(3), torch.ops.nbgpu_tests
    torch.testing.assert_close(ops.scale(x.cuda()), 3 * x.cuda())
    assert ops.running_sums(x.double()).tolist() == [2, 4, 6]
    with pytest.raises(NotImplementedError, match="'CPU' backend"):
        ops.scale(x)


def test_what_is_lacking_is_named_when_it_is_reached(torch, ext):
    with pytest.raises(nbgpu.CompileError, match=r"nbgpu's stand-in .* lacks `torch::special::zeta`") as caught:
        ext.lacking(torch.ones(1))
    assert caught.value.diagnostics[0].line == line_of("LACK")
    with pytest.raises(nbgpu.Error, match=r"lacks `torch\.utils\.cpp_extension\.CUDAExtension`"):
        _ = torch.utils.cpp_extension.CUDAExtension


def test_a_timeout_counts_each_call(torch, ext):
    nbgpu.compat.configure(timeout=1)
    source = "int wait(bool ever) { for (volatile bool on = ever; on;); return 1; }"
    module = torch.utils.cpp_extension.load_inline("waiting", source, functions="wait")
    with pytest.raises(nbgpu.KernelTimeout, match="at its timeout of 1 s"):
        module.wait(True)
    assert module.wait(False) == 1


def test_load_inline(torch, ext):
    load_inline = torch.utils.cpp_extension.load_inline
    source = "int twice(int n) { return N * n; }"
    module = load_inline("plain", source, functions={"twice": 'Says "twice".'}, extra_cflags=["-DN=2"])
    assert (module.twice(21), 'Says "twice".' in module.twice.__doc__) == (42, True)
    assert load_inline("plain", source, functions={"twice": 'Says "twice".'}, extra_cflags=["-DN=2"]) is module
    with pytest.raises(RuntimeError, match="undeclared identifier 'N'"):
        load_inline("plain", source, functions="twice")
