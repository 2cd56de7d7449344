"""What an extra of pyproject.toml requires. As a program, it writes that to a file for pip: `extras EXTRA FILE`."""

import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # pytest brings it.


def requirements(extra):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    return project["project"]["optional-dependencies"][extra]


def write(extra, path):
    """Without CuPy's `ctk`: a gigabyte of cuBLAS, cuFFT, cuSOLVER and cuSPARSE, which nbgpu never loads."""
    text = "".join(f"{requirement.replace('[ctk]', '')}\n" for requirement in requirements(extra))
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]))
