#include <sys/time.h>
#include <unistd.h>
#include "check.h"

__global__ void nothing() {}
void CUDART_CB nap(void *) { usleep(20000); }

int main() {
    cudaEvent_t start, stop;
    struct timeval before, after;
    float milliseconds;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    gettimeofday(&before, NULL);
    clock_t ticks = clock();
    CHECK(cudaEventRecord(start));
    CHECK(cudaEventSynchronize(start));
    nothing<<<1, 1>>>();
    CHECK(cudaLaunchHostFunc(0, nap, NULL));
    CHECK(cudaEventRecord(stop, 0));
    CHECK(cudaEventSynchronize(stop));
    gettimeofday(&after, NULL);
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    double around = (after.tv_sec - before.tv_sec) * 1e3 + (after.tv_usec - before.tv_usec) / 1e3;
    puts(milliseconds >= 20 && milliseconds <= around + 1 ? "plausible" : "wrong");
    puts(clock() - ticks >= CLOCKS_PER_SEC / 60 ? "clock() counts the wait" : "wrong");
    CHECK(cudaEventDestroy(start));
}
/* prints:
plausible
clock() counts the wait
*/
