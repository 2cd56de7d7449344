PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: lab gpu-extra test test-sweeps test-slow test-vendors test-long test-course lint docs bench bench-kernels report record screenshot notebooks abi .vendors

# Opens JupyterLab on the notebooks.
lab: $(VENV)/.has-lab gpu-extra
	$(BIN)/jupyter lab --notebook-dir=notebooks --LabApp.default_url=/lab/tree/01-first-kernel.ipynb \
		$(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_FLAGS)

# Adds the CuPy that fits this machine's GPU driver, if it has one. Without it, `cpu` still works.
gpu-extra: $(VENV)/.has-lab
	-@extra=$$($(BIN)/python -c "from nbgpu.backends import hardware; print(hardware.missing_extra())"); \
		if [ -n "$$extra" ]; then $(BIN)/python -m pip install --editable ".[$$extra]"; fi

test: $(VENV)/.has-test .pocl
	$(BIN)/python -m pytest -n auto

test-sweeps: $(VENV)/.has-test .pocl
	$(BIN)/python -m pytest -n auto -m sweep

# Installs the project afresh, and meanwhile drives JupyterLab in Chromium.
test-slow: $(VENV)/.has-dev .pocl
	$(BIN)/python -m pytest -m install & installing=$$!; \
		$(BIN)/python -m pytest -m browser; status=$$?; wait $$installing && exit $$status

test-vendors: $(VENV)/.has-test .vendors .vendors-torch .nvcc .nvcc/headers
	$(BIN)/python -m pytest -n auto -m vendor

# Both in one run, which warms its caches once.
test-long: $(VENV)/.has-test .pocl .vendors .vendors-torch .nvcc .nvcc/headers
	$(BIN)/python -m pytest -n auto -m "sweep or vendor" --durations=10

test-course: $(VENV)/.has-dev .pocl .vendors-nbgrader
	$(BIN)/python -m pytest -n auto -m course --durations=5

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

docs: $(VENV)/.has-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

# An installed package has its bytecode compiled, so the import is timed that way.
bench: $(VENV)/.has-dev .pocl .nvcc .vendors-torch
	$(BIN)/python -m compileall -q nbgpu
	$(MAKE) bench-kernels; status=$$?; $(BIN)/python -m tests.benchmarks && exit $$status

# `KERNELS="fft search"` chooses some, and `AVX2=1` keeps all three to that. Intel's runtime needs a newer C++ library
# than Debian 12 has.
bench-kernels: $(VENV)/.has-test .vendors-intel
	PYOPENCL_NO_CACHE=1 LD_PRELOAD="$(CURDIR)/.vendors-intel/lib/libstdc++.so.6" OCL_ICD_VENDORS="$(CURDIR)/.vendors-intel/etc/OpenCL/vendors" \
		$(if $(AVX2),NBGPU_CPU=x86-64-v3 POCL_LLVM_CPU_NAME=haswell POCL_KERNELLIB_NAME=avx2 CL_CONFIG_CPU_TARGET_ARCH=core-avx2) \
		$(BIN)/python -m tests.benchmarks.peers $(KERNELS)

report: $(VENV)/.has-test gpu-extra
	$(BIN)/python -m tests.support.report

# Needs an NVIDIA GPU with nvcc, compute-sanitizer and ncu.
record: $(VENV)/.has-test
	$(BIN)/python -m tests.hardware.record

# Writes abi.py again, after a change to the engine's C headers.
abi: $(VENV)/.has-test
	$(BIN)/python -m tests.support.make_abi

notebooks: $(VENV)/.has-test .pocl
	$(BIN)/python -m tests.support.course

screenshot: $(VENV)/.has-dev
	$(BIN)/python -m tests.support.screenshot

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable install leaves out the JupyterLab extension, so that is linked in.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	mkdir -p $(VENV)/share/jupyter/labextensions
	ln -sfn "$(CURDIR)/magics/labextension" $(VENV)/share/jupyter/labextensions/nbgpu
	$(BIN)/python -m compileall -q nbgpu
	touch $@

# PoCL's wheel cannot compile for processors newer than its LLVM, so conda-forge's build is preferred.
.pocl: | $(BIN)/python
	if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge "pocl-cpu=7.1"; \
	else \
		$(BIN)/python -m pip install --quiet "pocl-binary-distribution; sys_platform == 'linux' and platform_machine == 'x86_64'" && mkdir $@; \
	fi

# Intel's OpenCL runtime for processors. PoCL is entered beside it.
.vendors-intel: | .pocl
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@" --channel conda-forge intel-opencl-rt
	cp .pocl/etc/OpenCL/vendors/*.icd $@/etc/OpenCL/vendors

# The GPU extras and hipRTC, for Linux on x86-64. They stay out of the environment, which is one with no GPU library.
.vendors: .vendors/cuda .vendors/cuda12 .vendors/rocm .vendors/hip

# What an extra requires. The file changes only when that does.
.vendors/%.txt: pyproject.toml | $(VENV)/.has-test
	$(BIN)/python -m tests.support.extras $* $@

define install-extra
rm -rf $@.partial
$(BIN)/python -m pip install --quiet --no-warn-conflicts --target $@.partial --requirement $< $(1)
rm -rf $@ && mv $@.partial $@ && touch $@
endef

.vendors/cuda: .vendors/cuda13.txt
	$(call install-extra)

# With the versions that Colab has. A constraint installs nothing.
.vendors/cuda12: .vendors/cuda12.txt tests/support/colab.txt
	$(call install-extra,--constraint tests/support/colab.txt)

# It needs only NumPy, which the environment has.
.vendors/rocm: .vendors/rocm.txt
	$(call install-extra,--no-deps)

# In place of the system's ROCm.
.vendors/hip:
	rm -rf $@.partial
	micromamba create --quiet --yes --prefix "$(CURDIR)/$@.partial" --channel conda-forge hip-runtime-amd=6.3.3
	mv $@.partial $@

# PyTorch, for the tests of its stand-in. It stays out of the environment, as nbgpu must work without it.
.vendors-torch: | $(BIN)/python
	rm -rf $@.partial
	$(BIN)/python -m pip install --quiet --target $@.partial "torch==2.13.0"
	mv $@.partial $@

# nbgrader stays out of the environment, or it would add its menus and buttons to JupyterLab.
.vendors-nbgrader: | $(BIN)/python
	rm -rf $@.partial
	$(BIN)/python -m pip install --quiet --no-deps --target $@.partial "nbgrader==0.9.*" "sqlalchemy==2.*" alembic mako rapidfuzz
	mv $@.partial $@

# nvcc from NVIDIA's wheels, with cuRAND's headers. It needs the system's g++, and looks for its libraries in lib64.
.nvcc: | $(BIN)/python
	rm -rf $@.partial
	$(BIN)/python -m pip install --quiet --no-deps --target $@.partial "nvidia-cuda-nvcc==13.0.*" "nvidia-nvvm==13.0.*" \
		"nvidia-cuda-runtime==13.0.*" "nvidia-cuda-crt==13.0.*" "nvidia-cuda-cccl==13.0.*" "nvidia-curand==10.4.*"
	ln -s lib $@.partial/nvidia/cu13/lib64
	mv $@.partial $@

# Only the headers of cuBLAS and cuFFT, whose wheels are large.
.nvcc/headers: | .nvcc
	rm -rf $@.partial
	micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/$@.partial" --channel conda-forge \
		"libcublas-dev=13.3.*" "libcufft-dev=12.2.*"
	mv $@.partial $@
