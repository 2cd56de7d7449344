#include <hip/hip_runtime_api.h>
#include <stdio.h>

void count_lanes(int* lanes);

int main() {
    int* lanes;
    hipMallocManaged(&lanes, sizeof(int));
    count_lanes(lanes);
    hipDeviceSynchronize();
    printf("%d lanes\n", *lanes);
}
