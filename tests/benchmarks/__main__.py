"""`make bench`: nbgpu beside PyOpenCL on PoCL, interleaved in one run. Exits with 1 if a target is missed."""

import os
import sys
import tempfile


def main():
    with tempfile.TemporaryDirectory() as folder:
        # Set before either library is imported, so that no earlier run's cache is used.
        os.environ.update(NBGPU_CACHE_DIR=f"{folder}/nbgpu", POCL_CACHE_DIR=f"{folder}/pocl", NBGPU_DEVICE="cpu")
        os.environ["PYOPENCL_NO_CACHE"] = "1"
        from tests.benchmarks import (
            adapters,
            checking,
            forecast,
            latency,
            panel,
            porting,
            programs,
            python,
            remote,
            report,
            streams,
            tensor_cores,
            throughput,
            thrust,
            tracing,
        )

        report.describe_machine()
        met = report.table("Latency (medians)", latency.measure())
        met &= report.table("Whole programs (medians)", programs.measure())
        met &= report.table("Edit to result with Thrust (medians of 3)", thrust.measure())
        met &= report.table("Porting (medians)", porting.measure())
        met &= report.table("A half matmul on tensor cores (best of 15)", tensor_cores.measure())
        met &= report.table("Two cores (best of 45)", throughput.scaling())
        met &= report.table("Edit to result, on NumPy arrays (medians of 3)", throughput.edit_to_result())
        met &= report.table("The panel, in JupyterLab", panel.measure())
        met &= report.table("A Numba kernel, compile time apart (best of 3)", python.measure())
        met &= report.table("The checker (best of 3)", checking.against_oclgrind())
        met &= report.table("The checker on ten times the threads (best of 3)", checking.scaling())
        met &= report.table("A forecast of a matmul, after an edit (medians)", forecast.measure())
        met &= report.table("One thread of a million, after an edit (medians)", tracing.measure())
        met &= report.table("The memory of a trace", tracing.memory())
        met &= report.table("The order of streams (medians of 25)", streams.measure())
        met &= report.table("Ten times the queued work (medians of 3)", streams.scaling())
        met &= report.table("A launch through another library's stand-in (medians)", adapters.measure())
        met &= report.table("A device of an engine on this machine (medians)", remote.measure())
    return 0 if met else 1


sys.exit(main())
