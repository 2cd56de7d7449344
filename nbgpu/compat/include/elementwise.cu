// The frame of an element-wise kernel. generated.py fills in its names, and has the quoted headers.
$types
#include "preamble"

__global__ void $name($parameters, long _start, long _step, long _count) {
    $opening
    {
        $arrays
#include "loop_prep"
        ;
        for (long _k = (long)blockIdx.x * blockDim.x + threadIdx.x; _k < _count; _k += (long)gridDim.x * blockDim.x) {
            long i = _start + _k * _step;
            $elements
#include "operation"
            ;
        }
#include "after_loop"
        ;
    }
}
