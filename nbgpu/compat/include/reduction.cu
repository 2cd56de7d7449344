// The frame of a reduction, with a block for each result. generated.py fills in its names, and has the quoted headers.
$types
#include "preamble"

typedef $reduce_type _type_reduce;

__global__ void $name($parameters, long _results, long _length) {
    __shared__ __align__(16) char _bytes[$block * sizeof(_type_reduce)];  // The type may have a constructor.
    _type_reduce *_partial = (_type_reduce *)_bytes;
    $opening
    {
        $arrays
        auto _reduce = [&](_type_reduce a, _type_reduce b) -> _type_reduce {
            return (
#include "reduce"
            );
        };
        for (long _i = blockIdx.x; _i < _results; _i += gridDim.x) {
            _type_reduce _own = _type_reduce(
#include "identity"
            );
            for (long _J = threadIdx.x; _J < _length; _J += blockDim.x) {
                const long _j = _i * _length + _J, i = _j;
                $elements
                _own = _reduce(_own, static_cast<_type_reduce>(
#include "map"
                ));
            }
            _partial[threadIdx.x] = _own;
            __syncthreads();
            for (unsigned _half = blockDim.x / 2; _half; _half /= 2) {
                if (threadIdx.x < _half) _partial[threadIdx.x] = _reduce(_partial[threadIdx.x], _partial[threadIdx.x + _half]);
                __syncthreads();
            }
            if (threadIdx.x == 0) {
                _type_reduce a = _partial[0];
                $results
#include "post_map"
                ;
            }
            __syncthreads();
        }
    }
}
