"""Builds the mock, and gives the environment in which CuPy finds it."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import mock_hip, vendors
from tests.support.helpers import ROOT, require

WHEEL = vendors.FOLDER / "rocm"
HIPRTC = vendors.HIP / "lib/libhiprtc.so.6"

_HERE = Path(__file__).parent
_LIBRARY = "libamdhip64.so.7"
_OF_ROCM = re.compile(r"(__)?hip|roc|nccl")


def environment(folder):
    """Any number of processes may ask for one folder, and the first builds it."""
    require((WHEEL / "cupy").is_dir() and HIPRTC.exists(), "CuPy for ROCm, with hipRTC (run `make .vendors`)")
    require(shutil.which("cc") and shutil.which("readelf"), "a C compiler, with binutils")
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            _build(folder)
            (folder / "built").touch()
    return {
        "MOCK_HIP": str(folder),
        "LD_LIBRARY_PATH": str(folder),
        "PYTHONPATH": os.pathsep.join([str(WHEEL), str(ROOT)]),
        "OCL_ICD_VENDORS": os.devnull,
    }


def _build(folder):
    command = ["readelf", "--wide", "--dynamic", "--dyn-syms", *WHEEL.rglob("*.so")]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    versions = {name: version for name, version in re.findall(r" UND (\w+)@?(\S*)", listing) if _OF_ROCM.match(name)}
    (folder / "stubs.inc").write_text("".join(f"STUB({name})\n" for name in versions))
    nodes = {version: [name for name in versions if versions[name] == version] for version in versions.values()}
    script = "".join(f"{version} {{ {'; '.join(names)}; }};\n" for version, names in nodes.items() if version)
    (folder / "versions").write_text(script)
    (folder / "recipes").mkdir(exist_ok=True)
    numbers = {name: getattr(mock_hip, name) for name in ("DEVICES", "MEMORY", "SHARED_BYTES")}
    texts = dict(ARCHITECTURE=mock_hip.ARCHITECTURE, PYTHON=sys.executable, HIPRTC=HIPRTC, RECIPES=folder / "recipes")
    macros = [f"-D{name}={value}" for name, value in numbers.items()]
    macros += [f'-D{name}="{value}"' for name, value in texts.items()]

    def compile(name, sources, *options):
        flags = ["-std=gnu11", "-shared", "-fPIC", "-pthread", "-Wall", f"-I{folder}", *macros, *options]
        subprocess.run(["cc", *flags, *(_HERE / source for source in sources), "-o", folder / name, "-ldl"], check=True)

    compile(_LIBRARY, ["runtime.c", "link.c", "stubs.c"], f"-Wl,--version-script={folder / 'versions'}")
    compile("libhiprtc.so.7", ["hiprtc.c"])
    links = dict.fromkeys(re.findall(r"Shared library: \[(lib(?:hip|roc|rccl).*?)\]", listing), _LIBRARY)
    links["libstdc++.so.6"] = HIPRTC.with_name("libstdc++.so.6")  # It needs a newer one than NumPy would load first.
    for name, target in links.items():
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(target)
