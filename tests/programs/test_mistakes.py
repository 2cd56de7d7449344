"""What a GPU punishes is caught on cpu, with its line, and the program gets CUDA's own error code."""

import pytest

import nbgpu
from tests.support.helpers import marked_line, needs_programs

pytestmark = needs_programs

# One program with every mistake, so that it is compiled once. Its argument picks one.
SOURCE = r"""
#include <stdio.h>
__device__ int table[4];
struct Holder { int *data; };
__global__ void store(int *x) {
    x[threadIdx.x] = 1; // store
}
__global__ void nested(Holder holder) {
    holder.data[0] = 1; // nested
}
__global__ void insist(int n) {
    assert(n > 0); // insist
}
__global__ void speak() { printf("spoken\n"); }
__global__ void dynamic() {
    extern __shared__ int tile[];
    tile[0] = 1; // dynamic
}
int deeper(int n) { volatile char frame[4096]; return deeper(n + frame[0]) + 1; } // deeper

int main(int argc, char **argv) {
    int host[8] = {}, *heap = (int *)malloc(16), *device, *freed, *managed, *unset = (int *)0x7fff00000000000;
    float milliseconds;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaMalloc(&device, 32); // allocation
    cudaMalloc(&freed, 32), cudaMallocManaged(&managed, 32);
    cudaFree(freed), cudaFree(managed); // free
    cudaStreamCreate(&stream), cudaEventCreate(&event);
#define CASE(name) if (!strcmp(argv[1], #name))
    CASE(host_pointer) store<<<1, 1>>>(host);
    CASE(heap_pointer) store<<<1, 1>>>(heap);
    CASE(nested_host_pointer) nested<<<1, 1>>>({heap});
    CASE(symbol_as_pointer) store<<<1, 1>>>(table);
    CASE(null_pointer) store<<<1, 1>>>(NULL);
    CASE(wild_pointer) store<<<1, 1>>>(unset);
    CASE(kernel_after_free) store<<<1, 1>>>(freed);
    CASE(nested_after_free) nested<<<1, 1>>>({freed});
    CASE(out_of_bounds) store<<<1, 9>>>(device);
    CASE(out_of_bounds_inside) store<<<1, 3>>>(device + 6);
    CASE(no_dynamic_memory) dynamic<<<1, 1>>>();
    CASE(assertion) insist<<<1, 1>>>(0);
    CASE(large_block) for (int i = 0; i < 3; i++) store<<<1, 2048>>>(device); // large_block
    CASE(empty_grid) store<<<8 / 32, 32>>>(device); // empty_grid
    CASE(much_shared) store<<<1, 1, 1 << 20>>>(device); // much_shared
    CASE(direction) cudaMemcpy(host, device, 32, cudaMemcpyHostToDevice); // direction
    CASE(address_of_pointer) cudaMemcpy(&device, host, 8, cudaMemcpyHostToDevice); // address_of_pointer
    CASE(bad_kind) cudaMemcpy(host, device, 32, (cudaMemcpyKind)9); // bad_kind
    CASE(long_for_device) cudaMemcpy(device + 1, host, 32, cudaMemcpyHostToDevice); // long_for_device
    CASE(long_for_heap) cudaMemcpy(heap + 1, device, 16, cudaMemcpyDeviceToHost); // long_for_heap
    CASE(long_for_variable) cudaMemcpy(&milliseconds, device, 8, cudaMemcpyDeviceToHost); // long_for_variable
    CASE(long_for_symbol) cudaMemcpyToSymbol(table, host, 32); // long_for_symbol
    CASE(long_fill) cudaMemset(device, 0, 33); // long_fill
    CASE(host_fill) cudaMemset(host, 0, 4); // host_fill
    CASE(constant_target) cudaMemcpy((void *)"constant", device, 4, cudaMemcpyDeviceToHost); // constant_target
    CASE(narrow_pitch) cudaMemcpy2D(device, 4, host, 8, 8, 2, cudaMemcpyHostToDevice); // narrow_pitch
    CASE(not_a_symbol) cudaMemcpyToSymbol("table", host, 4); // not_a_symbol
    CASE(copy_after_free) cudaMemcpy(host, freed, 4, cudaMemcpyDeviceToHost); // copy_after_free
    CASE(free_twice) cudaFree(freed); // free_twice
    CASE(free_host) cudaFree(heap); // free_host
    CASE(too_much) cudaMalloc(&device, 1ull << 50); // too_much
    CASE(second_device) cudaSetDevice(1); // second_device
    CASE(dead_stream) cudaStreamDestroy(stream), store<<<1, 1, 0, stream>>>(device); // dead_stream
    CASE(unrecorded) cudaEventElapsedTime(&milliseconds, event, event); // unrecorded
    CASE(wait_in_capture) cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaStreamSynchronize(stream); // wait_in_capture
    CASE(host_reads_device) printf("%d", device[1]); // host_reads_device
    CASE(library_reads_device) memcpy(host, device, argc * 8); // library_reads_device
    CASE(host_after_free) managed[0] = 1; // host_after_free
    CASE(host_null) host[0] = atoi(argv[2]); // host_null
    CASE(host_assert) assert(argc == 9); // host_assert
    CASE(host_stack) deeper(0);
    CASE(no_wait) return speak<<<1, 1>>>(), 0; // no_wait
    CASE(right) nested<<<1, 1>>>({device}), insist<<<1, 1>>>(host != NULL), store<<<1, 1>>>(device + 7);
    CASE(sticky) {
        store<<<1, 9>>>(device);
        printf("%d ", cudaGetLastError());
        printf("%d ", cudaMalloc(&device, 4));
        printf("%d ", cudaGetLastError());
        printf("%d ", cudaGetLastError());
        cudaDeviceReset(), cudaGetLastError();
    }
    CASE(checked) return store<<<1, 9>>>(device), cudaDeviceSynchronize() != cudaSuccess;
    if (strcmp(argv[1], "wait_in_capture")) cudaDeviceSynchronize();
    printf("%d\n", cudaGetLastError());
}
"""


def line_of(mark):
    return next(number for number, row in enumerate(SOURCE.split("\n"), 1) if row.endswith(f"// {mark}"))


@pytest.mark.parametrize(
    ("case", "mark", "kind", "code", "words"),
    [
        ("host_pointer", "store", "host-pointer", 700, "`x` points to the host's memory"),
        ("heap_pointer", "store", "host-pointer", 700, "cudaMalloc"),
        ("nested_host_pointer", "nested", "host-pointer", 700, "host's memory"),
        ("symbol_as_pointer", "store", "host-pointer", 700, "cudaGetSymbolAddress"),
        ("null_pointer", "store", "crash", 700, "`x` is null"),
        ("wild_pointer", "store", "crash", 700, "in no allocation"),
        ("kernel_after_free", "store", "use-after-free", 700, f"freed at line {line_of('free')}"),
        ("nested_after_free", "nested", "use-after-free", 700, f"freed at line {line_of('free')}"),
        ("out_of_bounds", "store", "out-of-bounds", 700, f"the device memory from line {line_of('allocation')}"),
        ("out_of_bounds_inside", "store", "out-of-bounds", 700, "points 24 bytes into its allocation"),
        ("no_dynamic_memory", "dynamic", "out-of-bounds", 700, "<<<grid, block, 4>>>"),
        ("assertion", "insist", "assert", 710, "cudaErrorAssert"),
        ("large_block", "", "launch", 9, "the limit is 1024"),
        ("empty_grid", "", "launch", 9, "round up"),
        ("much_shared", "", "launch", 1, "48 KiB"),
        ("direction", "", "copy", 1, "write `cudaMemcpyDeviceToHost`"),
        ("address_of_pointer", "", "copy", 1, "not its address"),
        ("bad_kind", "", "call", 21, "direction"),
        ("long_for_device", "", "copy", 1, "it takes 32 bytes, and the destination has 28"),
        ("long_for_heap", "", "copy", 1, "it takes 16 bytes, and the destination has 12"),
        ("long_for_variable", "", "copy", 1, "the host's array"),
        ("long_for_symbol", "", "copy", 1, "past the end of `table`"),
        ("long_fill", "", "copy", 1, "33 bytes"),
        ("host_fill", "", "host-pointer", 1, "`memset`"),
        ("constant_target", "", "copy", 1, "not constant"),
        ("narrow_pitch", "", "copy", 12, "pitch is 4"),
        ("not_a_symbol", "", "call", 13, "no quotes"),
        ("copy_after_free", "", "use-after-free", 1, f"freed at line {line_of('free')}"),
        ("free_twice", "", "use-after-free", 1, "again"),
        ("free_host", "", "call", 1, "did not allocate"),
        ("too_much", "", "call", 2, "ran out of memory"),
        ("second_device", "", "call", 101, "one device"),
        ("dead_stream", "", "launch", 400, "no valid stream"),
        ("unrecorded", "", "call", 400, "never recorded"),
        ("wait_in_capture", "", "call", 900, "cannot be captured"),
    ],
)
def test_a_mistake_is_reported_once_though_the_program_ends_well(case, mark, kind, code, words, capsys):
    run = nbgpu.run(SOURCE, [case])
    [finding] = run.findings
    assert (finding.kind, finding.line, run.stdout, run.ok) == (kind, line_of(mark or case), f"{code}\n", False)
    assert words in run.stderr
    assert capsys.readouterr().err == run.stderr


@pytest.mark.parametrize(
    ("case", "kind", "signal", "words"),
    [
        ("host_reads_device", "device-pointer", "SIGSEGV", f"the device memory from line {line_of('allocation')}"),
        ("library_reads_device", "device-pointer", "SIGSEGV", "cudaMemcpy"),
        ("host_after_free", "use-after-free", "SIGSEGV", f"freed at line {line_of('free')}"),
        ("host_null", "crash", "SIGSEGV", "null pointer"),
        ("host_assert", "crash", "SIGABRT", "argc == 9"),
        ("host_stack", "crash", "SIGSEGV", "overflowed its stack"),
    ],
)
def test_a_crash_on_the_host_has_its_line(case, kind, signal, words):
    with pytest.raises(nbgpu.ProgramError, match=signal) as caught:
        nbgpu.run(SOURCE, [case])
    [finding] = caught.value.run.findings
    assert (finding.kind, finding.line) == (kind, line_of("deeper" if case == "host_stack" else case))
    assert words in str(caught.value)
    assert caught.value.run.returncode < 0


def test_lines_survive_optimising_and_inlining_from_a_library():
    source = """#include <algorithm>
        int main() {
            int *device;
            cudaMalloc(&device, 64);
            return *std::max_element(device, device + 16); // HERE
        }"""
    with pytest.raises(nbgpu.ProgramError) as caught:
        nbgpu.run(source, flags=["-O2"])
    assert caught.value.run.findings[0].line == marked_line(source)


def test_a_fault_is_seen_at_the_next_call_and_lasts_until_a_reset():
    assert nbgpu.run(SOURCE, ["sticky"]).stdout == "0 700 700 700 0\n"


def test_a_program_that_gives_up_names_its_first_error():
    with pytest.raises(nbgpu.ProgramError, match=f"status 1\n\n.* line {line_of('store')}: `store` wrote past the end"):
        nbgpu.run(SOURCE, ["checked"])


def test_output_that_a_gpu_would_lose_comes_with_a_warning():
    run = nbgpu.run(SOURCE, ["no_wait"])
    assert (run.stdout, run.ok) == ("spoken\n", True)
    assert [(item.severity, item.line) for item in run.findings] == [("warning", line_of("no_wait"))]


def test_right_uses_are_not_reported():
    run = nbgpu.run(SOURCE, ["right"])
    assert (run.stdout, run.stderr, len(run.launches)) == ("0\n", "", 3)


def test_with_no_bounds_checks_a_host_pointer_is_still_named():
    run = nbgpu.run(SOURCE, ["host_pointer"], bounds=False)
    assert (run.findings[0].kind, run.stdout) == ("host-pointer", "700\n")


def test_hip_has_its_own_names():
    source = "#include <hip/hip_runtime.h>\nint main() { void *p; puts(hipGetErrorName(hipMalloc(&p, -1))); }"
    run = nbgpu.run(source)
    assert run.stdout == "hipErrorOutOfMemory\n"
    assert all(words in run.stderr for words in ("`hipMalloc`", "hipErrorOutOfMemory (2)", "below zero"))


CHECKED = r"""
__global__ void shift(int *x) {
    x[threadIdx.x] = x[threadIdx.x + 1]; // race
}
__global__ void add(const int *x, int *y) {
    y[threadIdx.x] += x[(int)threadIdx.x - 1]; // unwritten
}
int main(int argc, char **argv) {
    int host[65] = {}, *x, *y;
    cudaMalloc(&x, sizeof host), cudaMallocManaged(&y, sizeof host);
    cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
    if (argv[1][0] == 'r') shift<<<1, 64>>>(x);
    for (int i = 0; i < 64 && argv[1][0] != 'u'; i++) y[i] = 0;
    add<<<1, 64>>>(x + 1, y);
    printf("%d\n", cudaDeviceSynchronize());
}
"""


@pytest.mark.parametrize(("case", "kind"), [("race", "race"), ("unwritten", "uninitialized")])
def test_check_finds_what_a_gpu_would_not_tell_the_program(case, kind):
    with pytest.raises(nbgpu.KernelFault, match=f"line {marked_line(CHECKED, case)}") as caught:
        nbgpu.run(CHECKED, [case], check=True)
    assert ([item.kind for item in caught.value.findings], caught.value.run.stdout) == ([kind], "0\n")
    assert nbgpu.run(CHECKED, ["fine"], check=True).stderr == ""


def test_check_keeps_the_programs_own_explanations():
    with pytest.raises(nbgpu.KernelFault, match="used a host pointer"):
        nbgpu.run(SOURCE, ["host_pointer"], check=True)


RACE = """__device__ int step = 1;
__global__ void total(int* sum, int rounds) { for (int k = 0; k < rounds; k++) *sum += step; }
int main() {
    int* sum; cudaMallocManaged(&sum, 4); *sum = 0;
    for (int i = 0; i < 2; i++) total<<<1, 4>>>(sum, ROUNDS);
    cudaDeviceSynchronize(); printf("%d", *sum);
}"""


@pytest.mark.parametrize("rounds", [1, 1 << 20])
def test_a_plain_run_warns_of_a_race_once_and_changes_nothing(rounds):
    run = nbgpu.run(RACE, defines={"ROUNDS": rounds})
    quiet = nbgpu.run(RACE, defines={"ROUNDS": rounds}, spot_check=False)
    assert (run.ok, run.stdout, quiet.findings) == (True, quiet.stdout, [])
    assert [(finding.kind, finding.severity, finding.line) for finding in run.findings] == [("race", "warning", 2)]


def test_an_object_with_virtual_functions_that_was_made_on_the_host():
    run = nbgpu.run("""struct Shape { __host__ __device__ virtual int sides() const { return 3; } };
    __global__ void ask(Shape* s, int* out) { *out = s->sides(); }
    int main() {
        Shape own, *copy; int* out; cudaMalloc(&copy, sizeof own); cudaMalloc(&out, 4);
        cudaMemcpy(copy, &own, sizeof own, cudaMemcpyHostToDevice);
        ask<<<1, 1>>>(copy, out);
    }""")
    assert "virtual functions" in run.findings[0].headline


def test_openmp_and_the_hosts_use_of_a_device_variable_get_warnings():
    run = nbgpu.run("__device__ int d;\nint main() {\n#pragma omp parallel\n{ d = 1; }\n}")
    assert sorted((warning.line, warning.code) for warning in run.warnings) == [(3, "openmp"), (4, "vendor-compiler")]
