"""Kernel objects and their arguments."""

from __future__ import annotations

from nbgpu.backends.device import Local
from nbgpu.diagnostics import plural
from nbgpu.frontends.ctype import Parameter, Signature
from nbgpu.programs.cuda_api.state import serves
from nbgpu.programs.opencl_api.buffers import Memory
from nbgpu.programs.opencl_api.calls import Info, Uint, numbered, text, uint, ulong
from nbgpu.programs.opencl_api.host import Host, require
from nbgpu.programs.opencl_api.objects import Device, InContext
from nbgpu.programs.opencl_api.programs import Program
from nbgpu.programs.opencl_api.statuses import Failure, Status

Value = bytes | Memory | Local | None

_SPACES = {"global": 0x119B, "local": 0x119C, "constant": 0x119D}
_PRIVATE, _NO_ACCESS_QUALIFIER = 0x119E, 0x11A3
_CONST, _RESTRICT = 1, 2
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
        if size != (wanted := _HANDLE_SIZE if is_pointer else type.size):
            help = "pass `sizeof(cl_mem)` and a buffer's address" if is_pointer else "pass a variable of that very type"
            what = f"was given {plural(size, 'byte')} for an argument of {wanted}"
            raise Failure(Status.INVALID_ARG_SIZE, what, help=help)
        if address in self._handles.known or (address and not _NULL_PAGE <= address < 2**63):
            status = Status.INVALID_MEM_OBJECT if is_pointer else Status.INVALID_ARG_VALUE
            raise Failure(status, "was given the value itself", help="pass a variable's address, with `&`")
        content = self._host.read(address, size) if address else b""
        if not is_pointer:
            return content
        handle = int.from_bytes(content, "little")
        if handle and handle not in self._handles.known:
            help = "a kernel cannot reach the host's arrays: pass the address of a `cl_mem` from `clCreateBuffer`"
            raise Failure(Status.INVALID_MEM_OBJECT, "was given no valid buffer", help=help, kind="host-pointer")
        return self._handles.find(handle, Memory) if handle else None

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
        return numbered(
            0x1196, ADDRESS_QUALIFIER=uint(_SPACES.get(type.space, _PRIVATE)),
            ACCESS_QUALIFIER=uint(_NO_ACCESS_QUALIFIER), TYPE_NAME=text(f"{element.name}*" if element else type.name),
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
