"""Kernel objects and their arguments."""

from __future__ import annotations

import math

from nbgpu.backends.device import Local
from nbgpu.diagnostics import plural
from nbgpu.frontends.ctype import CType, Parameter, Signature
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.buffers import Flag, Memory, PlainBuffer
from nbgpu.programs.opencl_api.calls import Info, Uint, answer, numbered, text, uint, ulong
from nbgpu.programs.opencl_api.host import Host, require
from nbgpu.programs.opencl_api.images import Image
from nbgpu.programs.opencl_api.objects import Device, InContext
from nbgpu.programs.opencl_api.programs import Program
from nbgpu.programs.opencl_api.samplers import Sampler
from nbgpu.programs.opencl_api.statuses import Failure, Status

Value = bytes | Memory | Sampler | Local | None

_SPACES = {"global": 0x119B, "local": 0x119C, "constant": 0x119D}
_PRIVATE, _NO_ACCESS_QUALIFIER = 0x119E, 0x11A3
_ACCESSES = {"read_only": 0x11A0, "write_only": 0x11A1, "read_write": 0x11A2}
_CONST, _RESTRICT = 1, 2
_HANDLES: dict[str, type[PlainBuffer | Image | Sampler]] = {"pointer": PlainBuffer, "image": Image, "sampler": Sampler}
_SUB_GROUP_SIZE, _SUB_GROUP_COUNT, _LOCAL_SIZE_FOR_COUNT = 0x2033, 0x2034, 0x11B8
_HANDLE_SIZE, _NULL_PAGE = 8, 1 << 16


class Kernel(InContext):
    noun, invalid = "kernel", Status.INVALID_KERNEL

    def __init__(self, program: Program, signature: Signature) -> None:
        super().__init__(program.context, program)
        self.program, self.signature = program, signature
        self.values: dict[int, Value] = {}

    @property
    def local_bytes(self) -> int:
        """Of its arguments."""
        return sum(value.nbytes for value in self.values.values() if isinstance(value, Local))

    def parameter(self, index: int) -> Parameter:
        if index >= len(parameters := self.signature.parameters):
            detail = f"`{self.signature}` has {plural(len(parameters), 'parameter')}"
            raise Failure(Status.INVALID_ARG_INDEX, f"was given the index {index}", detail, "they count from 0")
        return parameters[index]


class Kernels:
    def __init__(self, host: Host) -> None:
        self._host, self._handles = host, host.handles

    @serves("clCreateKernel")
    def create(self, program: Program, name: int) -> Kernel:
        kernels = {kernel.name: kernel for kernel in program.build.kernels}
        require(name, "the kernel's name")
        if (wanted := self._host.string(name).decode(errors="replace")) not in kernels:
            detail = f"the program has {', '.join(f'`{known}`' for known in kernels) or 'no kernel'}"
            help = "check that all of its source was read, and that the function has `__kernel`" * (not kernels)
            raise Failure(Status.INVALID_KERNEL_NAME, f"finds no kernel `{wanted}`", detail, help)
        return self._handles.add(Kernel(program, kernels[wanted]))

    @serves("clCreateKernelsInProgram")
    def create_all(self, program: Program, room: Uint, result: int, count_result: int) -> None:
        signatures = program.build.kernels
        if result and room < len(signatures):
            raise Failure(Status.INVALID_VALUE, f"has room for {room} of {plural(len(signatures), 'kernel')}")
        for index, signature in enumerate(signatures if result else ()):
            self._host.give(result + _HANDLE_SIZE * index, "Q", self._handles.add(Kernel(program, signature)).handle)
        self._host.give(count_result, "I", len(signatures))

    @serves("clCloneKernel")
    def clone(self, kernel: Kernel) -> Kernel:
        twin = Kernel(kernel.program, kernel.signature)
        twin.values = dict(kernel.values)
        return self._handles.add(twin)

    @serves("clSetKernelArg")
    def set_argument(self, kernel: Kernel, index: Uint, size: int, address: int) -> None:
        parameter = kernel.parameter(index)
        try:
            kernel.values[index] = self._value(parameter, size, address)
        except Failure as failure:
            about = f"argument {index} of `{kernel.signature.name}` is `{parameter.type.declare(parameter.name)}`"
            failure.detail = "; ".join(filter(None, [about, failure.detail]))
            raise

    def _value(self, parameter: Parameter, size: int, address: int) -> Value:
        type, is_pointer = parameter.type, parameter.type.kind == "pointer"
        if is_pointer and type.space == "local":
            if address or not size:
                status = Status.INVALID_ARG_VALUE if address else Status.INVALID_ARG_SIZE
                help = "local memory takes its size in bytes, and NULL"
                raise Failure(status, "was given a value" if address else "was given 0 bytes", help=help)
            return Local(size)
        if not (address or is_pointer):
            raise Failure(Status.INVALID_ARG_VALUE, "was given a null pointer", help="pass a variable's address")
        kind = _HANDLES.get(type.kind)
        if size != (wanted := _HANDLE_SIZE if kind else type.size):
            handle_type = "cl_sampler" if kind is Sampler else "cl_mem"
            help = (
                f"pass `sizeof({handle_type})` and the address of one" if kind else "pass a variable of that very type"
            )
            what = f"was given {plural(size, 'byte')} for an argument of {wanted}"
            raise Failure(Status.INVALID_ARG_SIZE, what, help=help)
        if address in self._handles.known or (address and not _NULL_PAGE <= address < 2**63):
            status = kind.invalid if kind else Status.INVALID_ARG_VALUE
            raise Failure(status, "was given the value itself", help="pass a variable's address, with `&`")
        content = self._host.read(address, size) if address else b""
        if not kind:
            return content
        handle = int.from_bytes(content, "little")
        if is_pointer and handle and handle not in self._handles.known:
            help = "a kernel cannot reach the host's arrays: pass the address of a `cl_mem` from `clCreateBuffer`"
            raise Failure(Status.INVALID_MEM_OBJECT, "was given no valid buffer", help=help, kind="host-pointer")
        value = self._handles.find(handle, kind) if handle or not is_pointer else None
        if isinstance(value, Image):
            self._require_fit(value, type)
        return value

    def _require_fit(self, image: Image, type: CType) -> None:
        what = f"was given {self._handles.title(image)}"
        if type.element and type.element.name != image.layout.kind:
            raise Failure(Status.INVALID_ARG_VALUE, f"{what}, which is an `{image.layout.kind}`")
        for flag, allowed in ((Flag.READ_ONLY, "read_only"), (Flag.WRITE_ONLY, "write_only")):
            if image.flags & flag and type.space != allowed:
                help = "create it with `CL_MEM_READ_WRITE`; the flags say what kernels may do"
                raise Failure(Status.INVALID_ARG_VALUE, f"{what}, which has `CL_MEM_{flag.name}`", help=help)

    @serves("clGetKernelInfo")
    def info(self, kernel: Kernel) -> Info:
        signature, block = kernel.signature, kernel.signature.required_block
        return numbered(
            0x1190, FUNCTION_NAME=text(signature.name), NUM_ARGS=uint(len(signature.parameters)),
            REFERENCE_COUNT=uint(kernel.references), CONTEXT=ulong(kernel.context.handle),
            PROGRAM=ulong(kernel.program.handle),
            ATTRIBUTES=text(f"reqd_work_group_size({','.join(map(str, block))})" if block else ""),
        )  # fmt: skip

    @serves("clGetKernelArgInfo")
    def argument_info(self, kernel: Kernel, index: Uint) -> Info:
        name, type = kernel.parameter(index)
        element = type.element if type.kind == "pointer" else None
        is_const = bool(element and (element.const or type.space == "constant"))
        space, type_name = type.space, f"{element.name}*" if element else type.name
        if type.kind == "image" and type.element:
            space, type_name = "global", type.element.name
        return numbered(
            0x1196, ADDRESS_QUALIFIER=uint(_SPACES.get(space, _PRIVATE)),
            ACCESS_QUALIFIER=uint(_ACCESSES.get(type.space, _NO_ACCESS_QUALIFIER)), TYPE_NAME=text(type_name),
            TYPE_QUALIFIER=ulong(_CONST * is_const | _RESTRICT * (index in kernel.signature.restricted)),
            NAME=text(name),
        )  # fmt: skip

    @serves("clGetKernelWorkGroupInfo")
    def group_info(self, kernel: Kernel, device: int) -> Info:
        if device:
            self._handles.find(device, Device)
        resources = kernel.program.build.resources(kernel.signature)
        return numbered(
            0x11B0, WORK_GROUP_SIZE=ulong(resources.max_threads),
            COMPILE_WORK_GROUP_SIZE=ulong(*kernel.signature.required_block or (0, 0, 0)),
            LOCAL_MEM_SIZE=ulong(resources.shared_bytes + kernel.local_bytes),
            PREFERRED_WORK_GROUP_SIZE_MULTIPLE=ulong(self._host.state.device.warp_size),
            PRIVATE_MEM_SIZE=ulong(kernel.program.build.program.entries[kernel.signature.symbol].variable_bytes),
        )  # fmt: skip

    @serves("clGetKernelSubGroupInfo", "clGetKernelSubGroupInfoKHR")
    def sub_group_info(
        self, kernel: Kernel, device: int, name: Uint, given_size: int, given: int, size: int, result: int,
        size_result: int,
    ) -> None:  # fmt: skip
        if device:
            self._handles.find(device, Device)
        warp, most = self._host.state.device.warp_size, kernel.program.build.resources(kernel.signature).max_threads
        info = numbered(0x11B9, MAX_NUM_SUB_GROUPS=ulong(-(-most // warp)), COMPILE_NUM_SUB_GROUPS=ulong(0))
        if name in (_SUB_GROUP_SIZE, _SUB_GROUP_COUNT, _LOCAL_SIZE_FOR_COUNT):
            if not given or given_size not in ((8,) if name == _LOCAL_SIZE_FOR_COUNT else (8, 16, 24)):
                help = "a local size is 1 to 3 of `size_t`, and a count of sub-groups is one"
                raise Failure(Status.INVALID_VALUE, f"was given {given_size if given else 0} bytes of input", help=help)
            number = math.prod(self._host.words(given, given_size // 8))
            local = kernel.signature.required_block or (number * warp, 1, 1)
            sizes = local[: min(max(size // 8, 1), 3)]
            fits = math.prod(sizes) == math.prod(local) <= most and -(-math.prod(local) // warp) == number
            info[_SUB_GROUP_SIZE], info[_SUB_GROUP_COUNT] = ulong(min(warp, number)), ulong(-(-number // warp))
            info[_LOCAL_SIZE_FOR_COUNT] = ulong(*(each * fits for each in sizes))
        answer(self._host, info, name, size, result, size_result)
