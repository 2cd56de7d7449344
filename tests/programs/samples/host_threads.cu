#include <pthread.h>
#include "check.h"

__global__ void add(int *sum, int value) { atomicAdd(sum, value); }
int *sum;

void *work(void *value) {
    for (int i = 0; i < 20; i++) add<<<1, 1, 0, cudaStreamPerThread>>>(sum, (long)value);
    CHECK(cudaStreamSynchronize(cudaStreamPerThread));
    return NULL;
}

struct Report {
    ~Report() { static int once = puts("done"); }
} report;

int main() {
    pthread_t threads[4];
    CHECK(cudaMallocManaged(&sum, sizeof(int)));
    *sum = 0;
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)(i + 1));
    for (pthread_t thread : threads) pthread_join(thread, NULL);
    printf("%d\n", *sum);
}
/* prints:
200
done
*/
