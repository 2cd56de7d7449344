#include <cuda_runtime.h>

#include "shapes.h"

void show(std::ostream& stream, const Series& series) {
    stream << series.name << ':';
    for (int value : series.values) stream << ' ' << value;
    stream << " (" << cudaGetErrorName(cudaGetLastError()) << ")\n";
}
