"""Runs each case on each device, where a crash or a hang costs only that case."""

from __future__ import annotations

import _thread
import contextlib
import threading
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbgpu.backends import registry
from nbgpu.backends.device import Device
from nbgpu.backends.vendor import probe
from nbgpu.diagnostics import format_bytes
from nbgpu.display import progress
from nbgpu.errors import Error, KernelTimeout, KernelWarning
from nbgpu.runtime import context
from nbgpu.tools import doctor
from nbgpu.tools.selftest import system
from nbgpu.tools.selftest.bench import Bench, Case, Differs, NotApplicable
from nbgpu.tools.selftest.cases import CASES
from nbgpu.tools.selftest.report import DeviceResults, Result, SelfTest, Status

CASE_TIMEOUT = 90.0
"""For what a launch's own timeout does not cover, such as a driver's compiler."""
_PRESSES_APART = 15.0
_MOST_HANGS = 3
_MOST_LINES = 24


def selftest(devices: str | Device | Sequence[str | Device] = (), *, shows_progress: bool = False) -> SelfTest:
    """Runs a short conformance set on those devices, or else on all, and gives a report for a bug report."""
    start = time.monotonic()
    devices = [devices] if isinstance(devices, str | Device) else devices
    probe.look_again()
    chosen = list({found.id: found for found in map(context.find_device, devices)}.values()) or context.devices()
    tested = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(context.current().log.muted())
        bar = None
        if shows_progress:
            bar = stack.enter_context(progress.bar("Testing", len(chosen) * len(CASES), "cases"))
        for device in chosen:
            results = []
            for result in _results(device):
                results.append(result)
                if bar is not None:
                    bar.set_postfix_str(device.id, refresh=False)
                    bar.update()
            name, details = map(system.anonymous, (device.name, _details(device)))
            tested.append(DeviceResults(device.id, name, details, results))
    return SelfTest(system.versions(), tested, [] if devices else _missing(), time.monotonic() - start)


def _details(device: Device) -> str:
    return ", ".join(filter(None, [format_bytes(device.total_memory), device.spec.details]))


def _missing() -> list[str]:
    known = context.current().registry
    reasons = [(registry.TITLES[name], problem.reason) for name in registry.VENDORS for problem in known.problems(name)]
    reasons += [(name, loss.message) for name, loss in known.losses().items()]
    return [f"{name}: {system.anonymous(reason)}" for name, reason in reasons]


def _results(device: Device) -> Iterator[Result]:
    hangs = 0
    try:
        for case in CASES:
            if hangs == _MOST_HANGS:
                yield Result(case.name, "failed", f"not tried, as the device hung in {hangs} cases in a row")
                continue
            status, detail, has_hung = _attempt(case, device)
            hangs = hangs + 1 if has_hung else 0
            rows = system.anonymous(detail).splitlines()
            yield Result(case.name, status, "\n".join(rows[:_MOST_LINES] + ["..."] * (len(rows) > _MOST_LINES)))
    finally:
        doctor.end_trial(device)


def _attempt(case: Case, device: Device) -> tuple[Status, str, bool]:
    """The status, what is to be said of it, and whether it hung."""
    try:
        with _deadline(CASE_TIMEOUT), context.use(device, isolate=True) as isolated, warnings.catch_warnings():
            warnings.simplefilter("error", KernelWarning)
            return "passed", case.run(Bench(isolated)) or "", False
    except NotApplicable as reason:
        return "not applicable", str(reason), False
    except Differs as difference:
        return "failed", str(difference), False
    except (Error, KernelWarning) as error:
        return "failed", f"{type(error).__name__}: {error}", isinstance(error, KernelTimeout)
    except Exception as error:
        places = [f"  at {Path(at.filename).name}:{at.lineno}" for at in traceback.extract_tb(error.__traceback__)]
        return "failed", "\n".join([f"{type(error).__name__}: {error}", *places[-4:]]), False


@contextlib.contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """Presses the stop button after so long, which every wait for a device heeds. Only the main thread has one."""
    has_passed, has_ended = threading.Event(), threading.Event()

    def stop() -> None:
        """Again and again, as one that arrives in a finalizer is lost."""
        while not has_ended.wait(_PRESSES_APART if has_passed.is_set() else seconds):
            has_passed.set()
            _thread.interrupt_main()

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    timer = threading.Thread(target=stop)
    try:
        timer.start()
        try:
            yield
        finally:
            has_ended.set()
            timer.join()
    except KeyboardInterrupt:
        if not has_passed.is_set():
            raise
        raise KernelTimeout(f"the case did not end in {seconds:g} s") from None
