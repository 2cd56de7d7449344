"""Tensors on "cuda" in a build of PyTorch that has none, held against the same work on the CPU."""

import copy
import io
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nbgpu
from tests.compat.torch_support import real_torch, with_stand_in

pytestmark = pytest.mark.vendor


@pytest.fixture
def torch():
    with with_stand_in() as torch:
        yield torch


ON_THE_DEVICE = """x.cuda() | x.to('cuda') | x.to(0) | x.to('cuda:0', torch.half) | x.to(device=g.device) | x.to(g)
    | x.type_as(g) | x.type(torch.cuda.IntTensor) | torch.ones(2, device='cuda') | torch.tensor([1], device='cuda')
    | torch.as_tensor(x.numpy(), device='cuda') | torch.zeros_like(x, device='cuda') | torch.zeros_like(g) | g.new_ones(2)
    | torch.cuda.FloatTensor([1]) | pickle.loads(pickle.dumps(g)) | torch.nn.LSTM(2, 2).cuda()(g)[0]
    | g[0] | g.T | g @ g | g.sort()[1] | g * x[0, 0] | x[0, 0] * g | g[torch.tensor([0])] | g[g > 0] | torch.cat([g, g])
    | g.half() | g.data | copy.deepcopy(g) | torch.nn.Parameter(g) | torch.nn.functional.softmax(g, 0) | g.to_sparse()
    | torch.vmap(torch.sin)(g) | g.clone().copy_(x) | g.view_as(x) | torch.as_tensor(g) | g.resize_(50)
    | torch.rand(2, device='cuda', generator=torch.Generator('cuda')) | torch.nn.Linear(2, 2, device='cuda').weight"""
ON_THE_HOST = """g.cpu() | g.to('cpu') | g.to(x) | torch.zeros_like(g, device='cpu') | x.clone().copy_(g) | x.view_as(g)
    | torch.tensor([g[0, 0], g[0, 1]]) | x[g.argmax() % 2] | x.pin_memory() | torch.as_tensor(g, device='cpu') | x + 1"""


@pytest.mark.parametrize(
    ("expressions", "device"), [(ON_THE_DEVICE, "cuda:0"), (ON_THE_HOST, "cpu")], ids=["cuda", "cpu"]
)
def test_where_results_are(torch, expressions, device):
    for expression in expressions.split("|"):
        x = torch.randn(2, 2)
        g = x.cuda()
        result = eval(expression.strip(), {"torch": torch, "copy": copy, "pickle": pickle, "x": x, "g": g})
        assert (str(result.device), result.is_cuda, result.is_cpu) == (device, device != "cpu", device == "cpu"), (
            expression
        )
        assert (x.is_cuda, g.is_cuda) == (False, True), expression


def test_the_two_sides_share_no_memory(torch):
    array = np.zeros(2, "f4")
    g = torch.as_tensor(array, device="cuda")
    back = g.add_(1).cpu()
    g += 1
    assert (array.tolist(), back.tolist(), g.tolist()) == ([0, 0], [1, 1], [2, 2])
    assert g.cuda() is g
    assert [row["name"] for row in nbgpu.history().rows] == ["to the device", "to the host"]


def test_the_rules_that_teach(torch):
    x = torch.ones(2)
    g = x.cuda()
    for mistake in (lambda: x + g, lambda: torch.cat([g, x]), lambda: torch.nn.Linear(2, 2)(g), lambda: x.add_(g)):
        with pytest.raises(RuntimeError, match="Expected all tensors to be on the same device"):
            mistake()
    for mistake in (g.numpy, lambda: np.asarray(g)):
        with pytest.raises(TypeError, match=r"Use Tensor\.cpu\(\)"):
            mistake()
    with pytest.raises(RuntimeError, match="indices should be"):
        x[g.long()]
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        x.to("cuda:1")
    assert repr(g) == f"{g}" == "tensor([1., 1.], device='cuda:0')"
    assert (f"{g[0]:.1f}", g.type()) == ("1.0", "torch.cuda.FloatTensor")


def test_a_model_trains_as_on_the_cpu(torch):
    def train(device):
        torch.manual_seed(0)
        layers = torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.GELU(), torch.nn.Linear(8, 3)
        model = torch.nn.Sequential(*layers).to(device)
        x, labels = torch.randn(16, 4).to(device), torch.randint(3, (16,)).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
        for _ in range(3):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x), labels).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        tensors = *model.state_dict().values(), *(parameter.grad for parameter in model.parameters())
        assert {tensor.device.type for tensor in tensors} == {device}
        return model.cpu().state_dict()

    torch.testing.assert_close(train("cuda"), train("cpu"))


def test_python_code_that_pytorch_calls_sees_the_device(torch):
    @torch.library.custom_op("nbgpu_tests::shift", mutates_args=(), device_types="cuda")
    def shift(x: torch.Tensor) -> torch.Tensor:
        return x + torch.ones(2, device="cuda")

    shift.register_autograd(lambda ctx, grad: grad * torch.ones(2, device="cuda"))
    x, weights = torch.zeros(2, device="cuda", requires_grad=True), torch.tensor([2.0, 3.0], device="cuda")
    x.register_hook(lambda grad: grad * weights)
    torch.utils.checkpoint.checkpoint(lambda x: shift(x).square(), x, use_reentrant=False).sum().backward()
    assert (x.grad.is_cuda, x.grad.tolist()) == (True, [4, 6])
    with pytest.raises(NotImplementedError, match="'CPU' backend"):
        shift(torch.zeros(2))


def test_a_default_device_other_threads_and_files(torch):
    with torch.device("cuda"):
        assert (torch.ones(1).is_cuda, torch.tensor([1]).is_cuda, torch.ones(1, device="cpu").is_cuda) == (1, 1, 0)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: torch.ones(1).cuda().is_cuda).result()
    torch.save(torch.arange(3), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), map_location="cuda")
    assert (loaded.is_cuda, loaded.tolist()) == (True, [0, 1, 2])


def test_any_kernel_takes_them(torch):
    g = torch.arange(4.0, device="cuda")
    nbgpu.compile("__global__ void k(float* x) { x[threadIdx.x] += 1; }")["k"][1, 2](g[2:])
    assert g.tolist() == [0, 1, 3, 4]
    assert not any(row["kind"] == "copy" or row["bytes_in"] for row in nbgpu.history().rows)
    assert g[1:].__cuda_array_interface__["data"][0] == g.data_ptr() + 4
    assert not hasattr(g.cpu(), "__cuda_array_interface__")


def test_memory_is_shared_with_other_libraries(torch):
    import cupy

    array = cupy.arange(6.0)
    shared, copied = torch.as_tensor(array[2::2], device="cuda"), torch.tensor(array)
    shared += 10
    cupy.asarray(shared)[0] = -1
    assert (array.get().tolist(), shared.tolist()) == ([0, 1, -1, 3, 14, 5], [-1, 14])
    assert (copied.is_cuda, copied.tolist()) == (True, list(range(6)))


def test_torch_cuda(torch, capsys):
    cuda = torch.cuda
    assert (cuda.is_available(), cuda.device_count(), cuda.get_device_capability()) == (True, 1, (7, 5))
    assert cuda.get_device_properties(0).name == cuda.get_device_name()
    assert "nbgpu" in cuda.get_device_name()
    start, end, before = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True), cuda.memory_allocated()
    with cuda.stream(stream := cuda.Stream()), cuda.nvtx.range("work"):
        start.record()
        g = torch.ones(1000, device="cuda")
        end.record(cuda.current_stream())
        assert cuda.current_stream() is stream
    cuda.synchronize()
    assert start.elapsed_time(end) > 0
    assert "a CPU's" in capsys.readouterr().err
    assert cuda.memory_allocated() - before == g.nbytes
    del g
    assert cuda.memory_allocated() == before
    with torch.autocast("cuda"):
        assert (torch.eye(2).cuda() @ torch.eye(2).cuda()).dtype == torch.float16
    with pytest.raises(nbgpu.Error, match=r"lacks `torch\.cuda\.CUDAGraph`"):
        cuda.CUDAGraph()


def test_unloading_restores_everything():
    torch = real_torch()
    owners = torch, torch.cuda, torch.version, torch.autograd, torch.autograd.Function, threading.Thread
    before = [dict(vars(owner)) for owner in owners]
    with with_stand_in():
        g = torch.ones(2).cuda()
    for owner, names in zip(owners, before, strict=True):
        assert [name for name, value in names.items() if vars(owner)[name] is not value] == []
    assert not torch.overrides._get_current_function_mode_stack()
    assert (torch.cuda.is_available(), g.is_cuda, g.tolist()) == (False, False, [1, 1])


@pytest.mark.parametrize(("built_for", "shown"), [(None, "12.0"), ("13.0", "13.0")])
def test_a_build_for_cuda_keeps_its_version(monkeypatch, built_for, shown):
    monkeypatch.setattr(real_torch().version, "cuda", built_for)
    with with_stand_in() as torch:
        assert torch.version.cuda == shown
    assert torch.version.cuda == built_for
