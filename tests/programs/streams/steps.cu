// Does the steps of tests/support/stream_programs.py that it reads, each through a call on a line of its own.
#include <stdio.h>

enum Kind { KERNEL, COPY, FILL, READ, WRITE, RECORD, WAIT, SYNC_STREAM, SYNC_EVENT, SYNC_DEVICE, BLOCKING_COPY };
int *arrays[4], sum;
cudaStream_t streams[5];
cudaEvent_t events[3];

__global__ void move(const int *from, int *to, int stride) { to[threadIdx.x * stride] = from[threadIdx.x * stride]; }

void step() {
    int kind, s, e, source, target, start, targets_start, count, stride;
    if (scanf("%d%d%d%d%d%d%d%d%d", &kind, &s, &e, &source, &target, &start, &targets_start, &count, &stride) < 9) return;
    int *from = arrays[source] + start, *to = arrays[target] + targets_start, pitch = 4 * stride;
    switch (kind) {
    case KERNEL: move<<<1, count, 0, streams[s]>>>(from, to, stride); break;
    case COPY: cudaMemcpy2DAsync(to, pitch, from, pitch, 4, count, cudaMemcpyDefault, streams[s]); break;
    case FILL: cudaMemset2DAsync(to, pitch, 0, 4, count, streams[s]); break;
    case READ: for (int i = 0; i < count; ++i) sum += from[i * stride]; break;
    case WRITE: for (int i = 0; i < count; ++i) to[i * stride] = i; break;
    case RECORD: cudaEventRecord(events[e], streams[s]); break;
    case WAIT: cudaStreamWaitEvent(streams[s], events[e]); break;
    case SYNC_STREAM: cudaStreamSynchronize(streams[s]); break;
    case SYNC_EVENT: cudaEventSynchronize(events[e]); break;
    case SYNC_DEVICE: cudaDeviceSynchronize(); break;
    case BLOCKING_COPY: cudaMemcpy2D(to, pitch, from, pitch, 4, count, cudaMemcpyDefault); break;
    }
}

int main() {
    cudaMalloc(arrays, 256), cudaMalloc(arrays + 1, 256), cudaMallocHost(arrays + 2, 256), cudaMallocManaged(arrays + 3, 256);
    for (int *array : arrays) cudaMemset(array, 0, 256);
    for (int s = 1; s < 5; ++s) cudaStreamCreateWithFlags(streams + s, s > 2 ? cudaStreamNonBlocking : cudaStreamDefault);
    for (cudaEvent_t &event : events) cudaEventCreate(&event);
    cudaDeviceSynchronize();
    // The test puts its steps here.
}
