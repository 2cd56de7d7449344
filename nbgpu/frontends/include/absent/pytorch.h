// Stands in for PyTorch's headers.
#include "numbers.h"
#include <nbgpu/pytorch.h>
