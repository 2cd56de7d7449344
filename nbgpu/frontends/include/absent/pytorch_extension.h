// Stands in for PyTorch's headers in an extension, whose host code is going to run.
#pragma once
#pragma clang system_header

// PyTorch's own headers bring these in, so extensions use them without an #include.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <cuda_runtime_api.h>
#include <device_launch_parameters.h>

#include "pytorch.h"

#include <nbgpu/torch/checks.h>
#include <nbgpu/torch/types.h>
#include <nbgpu/torch/options.h>
#include <nbgpu/torch/accessors.h>
#include <nbgpu/torch/tensor.h>
#include <nbgpu/torch/values.h>
#include <nbgpu/torch/functions.h>
#include <nbgpu/torch/dispatch.h>
#include <nbgpu/torch/cuda.h>
#include <nbgpu/torch/bindings.h>
