// Several devices. The argument picks a case, and each line with a mistake ends with the name of its case.
#include <pthread.h>
#include <stdio.h>

#define N 32
#define BYTES (N * sizeof(int))
#define CASE(name) if (!strcmp(argv[1], #name))

__device__ int own = 7;
__managed__ int common;
struct Holder { int *data; };

__global__ void fill(int *x, int value) { x[threadIdx.x] = value; } // fill
__global__ void through(Holder *holder) { holder->data[threadIdx.x] = 5; } // through
__global__ void ignore(int *x) {}
__global__ void step() { own += 1, common += 1; }

int first_of(int *x) {
    int value = -1;
    cudaMemcpy(&value, x, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

void *current(void *result) { return cudaGetDevice((int *)result), result; }

int main(int argc, char **argv) {
    int count, *on[2], number = -1, can[2], *pooled;
    cudaStream_t streams[2];
    cudaEvent_t events[2];
    float milliseconds;
    cudaGetDeviceCount(&count);
    for (int device = 1; device >= 0; --device) {
        cudaSetDevice(device); // one_device
        cudaMalloc(on + device, BYTES), cudaStreamCreate(streams + device), cudaEventCreate(events + device);
        fill<<<1, N>>>(on[device], 10 + device), cudaDeviceSynchronize();
    }

    CASE(facts) {
        cudaPointerAttributes attributes;
        pthread_t thread;
        cudaDeviceCanAccessPeer(can, 0, 1), cudaDeviceCanAccessPeer(can + 1, 1, 1);
        cudaPointerGetAttributes(&attributes, on[1]);
        cudaSetDevice(1), pthread_create(&thread, nullptr, current, &number), pthread_join(thread, nullptr);
        printf("%d %d %d %d %d ", count, can[0], can[1], attributes.device, number);
        cudaGetDevice(&number), printf("%d ", number);
    }
    CASE(peer_copy) cudaMemcpyPeer(on[0], 0, on[1], 1, BYTES), printf("%d ", first_of(on[0]));
    CASE(peer_access) {
        cudaDeviceEnablePeerAccess(1, 0), printf("%d ", cudaDeviceEnablePeerAccess(1, 0)), cudaGetLastError();
        fill<<<1, N>>>(on[1], 3), cudaDeviceSynchronize(), printf("%d ", first_of(on[1]));
    }
    CASE(pool_access) {
        cudaMemPool_t pool;
        cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
        cudaMallocAsync(&pooled, BYTES, streams[1]), cudaStreamSynchronize(streams[1]);
        cudaDeviceGetDefaultMemPool(&pool, 1), cudaMemPoolSetAccess(pool, &access, 1);
        fill<<<1, N>>>(pooled, 4), printf("%d ", first_of(pooled));
    }
    CASE(unused_pointer) ignore<<<1, 1>>>(on[1]);
    CASE(variables) {
        step<<<1, 1>>>(), step<<<1, 1>>>(), cudaDeviceSynchronize();
        cudaSetDevice(1), step<<<1, 1>>>(), cudaDeviceSynchronize();
        for (int device = 0; device < 2; ++device)
            cudaSetDevice(device), cudaMemcpyFromSymbol(&number, own, sizeof number), printf("%d ", number);
        printf("%d ", common);
    }
    CASE(reset) cudaDeviceReset(), printf("%d ", first_of(on[1]));
    CASE(event_across) {
        cudaSetDevice(1), fill<<<1, N, 0, streams[1]>>>(on[1], 6), cudaEventRecord(events[1], streams[1]);
        cudaSetDevice(0), cudaStreamWaitEvent(streams[0], events[1], 0);
        cudaMemcpyPeerAsync(on[0], 0, on[1], 1, BYTES, streams[0]), printf("%d ", first_of(on[0]));
    }

    CASE(no_access) fill<<<1, N>>>(on[1], 3);
    CASE(access_is_one_way) cudaDeviceEnablePeerAccess(1, 0), cudaSetDevice(1), fill<<<1, N>>>(on[0], 3);
    CASE(access_ended) cudaDeviceEnablePeerAccess(1, 0), cudaDeviceDisablePeerAccess(1), fill<<<1, N>>>(on[1], 3);
    CASE(stored_pointer) cudaMemcpy(on[0], on + 1, 8, cudaMemcpyHostToDevice), through<<<1, N>>>((Holder *)on[0]);
    CASE(stream_of_another) fill<<<1, N, 0, streams[1]>>>(on[1], 3); // stream_of_another
    CASE(event_of_another) cudaEventRecord(events[1], streams[0]); // event_of_another
    CASE(time_across) {
        cudaEventRecord(events[0], streams[0]), cudaEventRecord(events[1], streams[1]);
        cudaEventElapsedTime(&milliseconds, events[0], events[1]); // time_across
    }
    CASE(third) cudaSetDevice(2); // third
    CASE(waits_for_one) {
        cudaSetDevice(1), cudaMemsetAsync(on[1], 0, BYTES, streams[1]);
        cudaSetDevice(0), cudaDeviceSynchronize();
        cudaMemcpyPeerAsync(on[0], 0, on[1], 1, BYTES, streams[0]); // waits_for_one
    }
    cudaDeviceSynchronize();
    printf("%d\n", cudaGetLastError());
}
