// Missing waits, each with the wait that mends it. The first argument picks a case, and a second mends it.
// A case's two lines are marked. One with no marks is clean. The words after its name are read by test_waits.py.
#include <cublas_v2.h>
#include <pthread.h>
#include <stdio.h>

#define N 256
#define BYTES (N * sizeof(float))
#define CASE(name) if (!strcmp(argv[1], #name))
#define MEND(...) if (argc > 2) { __VA_ARGS__; }

__constant__ float factor;
__managed__ float answer;
struct Holder { float *data; };

__global__ void fill(float *x, float value) { x[threadIdx.x] = value; }
__global__ void add(const float *x, float *y) { y[threadIdx.x] += x[threadIdx.x]; }
__global__ void every_other(float *x, int first) { x[2 * threadIdx.x + first] = 1; }
__global__ void one_byte(char *x, int place) { x[place] = 1; }
__global__ void count(float *total) { atomicAdd(total, 1.0f); }
__global__ void scale(float *x) { x[threadIdx.x] *= factor; }
__global__ void through(Holder holder) { holder.data[threadIdx.x] = 5; }
__global__ void reply() { answer = 42; }
__global__ void finish(float *x, volatile int *flag) { x[0] = 9, __threadfence_system(), *flag = 1; }

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
float seen;
void look(void *x) { seen = *(float *)x; }
void tell(void *flag) {
    pthread_mutex_lock(&mutex), *(int *)flag = 1;
    pthread_cond_signal(&changed), pthread_mutex_unlock(&mutex);
}
pthread_t started;
void hand_on(void *x) {
    pthread_create(&started, nullptr, [](void *x) { return look(x), x; }, x);
}
void tidy(void *) {
    float *scratch = (float *)malloc(BYTES);
    memset(scratch, 0, BYTES), free(scratch);
}

float *a, *b, *pinned, *managed, *pooled, host[N];
cudaStream_t s, t, apart;
cudaEvent_t start, done;
void *in_thread(void *) {
    fill<<<1, N, 0, cudaStreamPerThread>>>(a, 1); // in_thread
    return nullptr;
}

int main(int argc, char **argv) {
    cudaMalloc(&a, BYTES), cudaMalloc(&b, BYTES), cudaMallocHost(&pinned, BYTES), cudaMallocManaged(&managed, BYTES);
    cudaMemset(a, 0, BYTES), cudaMemset(b, 0, BYTES), memset(pinned, 0, BYTES), memset(managed, 0, BYTES);
    cudaStreamCreate(&s);
    cudaStreamCreate(&t);
    cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
    cudaEventCreate(&start), cudaEventCreate(&done), cudaDeviceSynchronize();
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    float milliseconds;

    // Work and work.
    CASE(kernel_after_kernel) { // plain
        fill<<<1, N, 0, s>>>(a, 1); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
    }
    CASE(write_after_read) { // plain
        add<<<1, N, 0, s>>>(a, b); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        cudaMemcpyAsync(a, pinned, BYTES, cudaMemcpyHostToDevice, t); // second
    }
    CASE(kernel_after_copy) { // plain
        cudaMemcpyAsync(a, pinned, BYTES, cudaMemcpyHostToDevice, s); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
    }
    CASE(chunks_that_overlap) { // plain
        cudaMemcpyAsync(pinned, a, BYTES / 2 + 4, cudaMemcpyDeviceToHost, s); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        cudaMemcpyAsync(pinned + N / 2, a + N / 2, BYTES / 2, cudaMemcpyDeviceToHost, t); // second
    }
    CASE(non_blocking_stream) { // plain
        fill<<<1, 1, 0, apart>>>(a, 1); // first
        MEND(cudaStreamSynchronize(apart))
        cudaMemcpy(host, a, BYTES, cudaMemcpyDeviceToHost); // second
    }
    CASE(memset_does_not_wait) { // plain
        cudaMemset(a, 0, BYTES); // first
        MEND(cudaEventRecord(done, 0); cudaStreamWaitEvent(apart, done, 0))
        add<<<1, N, 0, apart>>>(a, b); // second
    }
    CASE(pageable_copy_is_staged) { // warning cuda
        cudaMemcpy(a, host, BYTES, cudaMemcpyHostToDevice); // first
        MEND(cudaEventRecord(done, 0); cudaStreamWaitEvent(apart, done, 0))
        add<<<1, N, 0, apart>>>(a, b); // second
    }
    CASE(event_recorded_too_early) { // plain
        cudaEventRecord(start, s);
        fill<<<1, N, 0, s>>>(a, 1); // first
        cudaStreamWaitEvent(t, start, 0);
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
    }
    CASE(wait_before_record) { // plain
        cudaStreamWaitEvent(t, start, 0);
        fill<<<1, N, 0, s>>>(a, 1); // first
        cudaEventRecord(start, s);
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
    }
    CASE(constant_changed_under_kernel) { // plain
        scale<<<1, N, 0, s>>>(a); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        cudaMemcpyToSymbolAsync(factor, pinned, 4, 0, cudaMemcpyHostToDevice, t); // second
    }
    CASE(pointer_in_a_struct) { // plain
        through<<<1, N, 0, s>>>({a}); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
    }
    CASE(atomic_and_plain) { // plain
        count<<<1, N, 0, s>>>(a); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
    }
    CASE(streams_per_thread) { // plain
        pthread_t thread;
        pthread_create(&thread, nullptr, in_thread, nullptr), pthread_join(thread, nullptr); // first in in_thread
        MEND(cudaEventRecord(done, 0))
        add<<<1, N, 0, cudaStreamPerThread>>>(a, b); // second
    }

    // The host.
    CASE(host_reads_pinned) {
        cudaMemcpyAsync(pinned, a, BYTES, cudaMemcpyDeviceToHost, s); // first
        MEND(cudaStreamSynchronize(s))
        printf("%g\n", pinned[7]); // second
    }
    CASE(host_reuses_pinned) {
        cudaMemcpyAsync(a, pinned, BYTES, cudaMemcpyHostToDevice, s); // first
        host[0] = pinned[0];
        MEND(cudaStreamSynchronize(s))
        for (int i = 0; i < N; ++i) pinned[i] = i; // second
    }
    CASE(host_reads_managed) {
        fill<<<1, N>>>(managed, 1); // first
        MEND(cudaDeviceSynchronize())
        memcpy(host, managed, BYTES); // second
    }
    CASE(host_reads_mapped) {
        float *mapped;
        cudaHostGetDevicePointer(&mapped, pinned, 0);
        fill<<<1, N>>>(mapped, 1); // first
        MEND(cudaDeviceSynchronize())
        fwrite(pinned, 4, N, fopen("/dev/null", "w")); // second
    }
    CASE(host_reads_managed_variable) {
        reply<<<1, 1>>>(); // first
        MEND(cudaDeviceSynchronize())
        printf("%g\n", answer); // second
    }
    CASE(host_reads_registered) {
        cudaHostRegister(host, BYTES, cudaHostRegisterDefault);
        cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, s); // first
        MEND(cudaStreamSynchronize(s))
        printf("%g\n", host[N - 1]); // second
    }
    CASE(wrong_stream) {
        fill<<<1, N, 0, s>>>(managed, 1); // first
        cudaStreamSynchronize(t);
        MEND(cudaStreamSynchronize(s))
        printf("%g\n", managed[0]); // second
    }
    CASE(query_thrown_away) {
        fill<<<1, N, 0, s>>>(managed, 1); // first
        cudaStreamQuery(s);
        MEND(cudaStreamSynchronize(s))
        printf("%g\n", managed[0]); // second
    }
    CASE(destroy_does_not_wait) {
        fill<<<1, N, 0, s>>>(managed, 1); // first
        MEND(cudaStreamSynchronize(s))
        cudaStreamDestroy(s);
        printf("%g\n", managed[0]); // second
    }
    CASE(device_copy_does_not_wait) {
        fill<<<1, N>>>(managed, 1); // first
        cudaMemcpy(a, b, BYTES, cudaMemcpyDeviceToDevice);
        MEND(cudaDeviceSynchronize())
        printf("%g\n", managed[0]); // second
    }

    // Callbacks, graphs, pools, times and libraries.
    CASE(callback_in_another_stream) {
        cudaMemcpyAsync(pinned, a, BYTES, cudaMemcpyDeviceToHost, s); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        cudaLaunchHostFunc(t, look, pinned); // second
    }
    CASE(result_of_a_callback) {
        cudaLaunchHostFunc(s, look, pinned); // first
        MEND(cudaStreamSynchronize(s))
        printf("%g\n", seen); // second
    }
    CASE(graph_lacks_an_edge) { // plain
        cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
        cudaEventRecord(start, s), cudaStreamWaitEvent(t, start, 0);
        fill<<<1, N, 0, s>>>(a, 1); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        add<<<1, N, 0, t>>>(a, b); // second
        cudaEventRecord(done, t), cudaStreamWaitEvent(s, done, 0);
        cudaStreamEndCapture(s, &graph), cudaGraphInstantiate(&exec, graph, nullptr, nullptr, 0);
        cudaGraphLaunch(exec, s), cudaGraphLaunch(exec, t);
    }
    CASE(graph_not_awaited) {
        cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
        cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, s); // first
        cudaStreamEndCapture(s, &graph), cudaGraphInstantiate(&exec, graph, nullptr, nullptr, 0);
        cudaGraphLaunch(exec, t);
        MEND(cudaStreamSynchronize(t))
        printf("%g\n", host[0]); // second
    }
    CASE(used_before_allocated) { // plain
        cudaMallocAsync(&pooled, BYTES, s); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        fill<<<1, N, 0, t>>>(pooled, 1); // second
    }
    CASE(freed_in_another_stream) { // plain
        cudaMallocAsync(&pooled, BYTES, s);
        fill<<<1, N, 0, s>>>(pooled, 1); // first
        MEND(cudaEventRecord(done, s); cudaStreamWaitEvent(t, done, 0))
        cudaFreeAsync(pooled, t); // second
    }
    CASE(pool_freed_by_the_host) { // plain
        cudaMallocAsync(&pooled, BYTES, s);
        fill<<<1, N, 0, s>>>(pooled, 1); // first
        MEND(cudaStreamSynchronize(s))
        cudaFree(pooled); // second
    }
    CASE(time_too_early) { // plain
        cudaEventRecord(start), fill<<<1, N>>>(a, 1);
        cudaEventRecord(done); // first
        MEND(cudaEventSynchronize(done))
        printf("%d\n", cudaEventElapsedTime(&milliseconds, start, done)); // second
    }
    CASE(library_in_the_default_stream) { // plain
        cublasHandle_t handle;
        cublasCreate(&handle);
        cudaMemcpyAsync(a, pinned, BYTES, cudaMemcpyHostToDevice, apart); // first
        MEND(cudaStreamSynchronize(apart))
        cublasSasum(handle, N, a, 1, host); // second
    }
    CASE(result_of_a_library) {
        cublasHandle_t handle;
        cublasCreate(&handle), cublasSetStream(handle, s), cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
        cublasSdot(handle, N, a, 1, b, 1, managed); // first
        MEND(cudaStreamSynchronize(s))
        printf("%g\n", managed[0]); // second
    }

    // Clean.
    CASE(halves) fill<<<1, N / 2, 0, s>>>(a, 1), fill<<<1, N / 2, 0, t>>>(a + N / 2, 2);
    CASE(interleaved) every_other<<<1, N / 2, 0, s>>>(a, 0), every_other<<<1, N / 2, 0, t>>>(a, 1);
    CASE(neighbouring_bytes) one_byte<<<1, 1, 0, s>>>((char *)a, 4), one_byte<<<1, 1, 0, t>>>((char *)a, 5);
    CASE(both_read) add<<<1, N, 0, s>>>(a, b), add<<<1, N, 0, t>>>(a, managed);
    CASE(both_atomic) count<<<1, N, 0, s>>>(a), count<<<1, N, 0, t>>>(a);
    CASE(default_stream_between) fill<<<1, N, 0, s>>>(a, 1), fill<<<1, N>>>(b, 1), add<<<1, N, 0, t>>>(a, b);
    CASE(columns) {
        cudaMemcpy2DAsync(a, 64, pinned, 64, 32, 16, cudaMemcpyHostToDevice, s);
        cudaMemcpy2DAsync(a + 8, 64, pinned + 8, 64, 32, 16, cudaMemcpyHostToDevice, t);
    }
    CASE(host_beside_a_kernel) {
        every_other<<<1, N / 2, 0, s>>>(managed, 0);
        for (int i = 1; i < N; i += 2) managed[i] = i;
    }
    CASE(pageable_copies) {
        cudaMemcpyAsync(a, host, BYTES, cudaMemcpyHostToDevice, s), host[0] = 1;
        cudaMemcpyAsync(host, a, BYTES, cudaMemcpyDeviceToHost, s), printf("%g\n", host[0]);
    }
    CASE(query_until_ready) {
        fill<<<1, N, 0, s>>>(managed, 1), cudaEventRecord(done, s);
        while (cudaEventQuery(done) == cudaErrorNotReady) {}
        printf("%g\n", managed[0]);
    }
    CASE(free_waits) fill<<<1, N, 0, apart>>>(a, 1), cudaFree(a);
    CASE(result_on_the_host) {
        cublasHandle_t handle;
        cublasCreate(&handle), fill<<<1, N>>>(managed, 1), cublasSasum(handle, N, managed, 1, host);
        printf("%g %g\n", host[0], managed[0]);
    }
    CASE(flag_from_a_kernel) {
        volatile int *flag = (int *)managed;
        finish<<<1, 1, 0, s>>>(pinned, flag);
        while (!*flag) {}
        printf("%g\n", pinned[0]);
    }
    CASE(signal_from_a_callback) {
        int flag = 0;
        cudaMemcpyAsync(pinned, a, BYTES, cudaMemcpyDeviceToHost, s), cudaLaunchHostFunc(s, tell, &flag);
        for (pthread_mutex_lock(&mutex); !flag;) pthread_cond_wait(&changed, &mutex);
        printf("%g\n", pinned[0]);
    }
    CASE(thread_from_a_callback) {
        cudaMemcpyAsync(pinned, a, BYTES, cudaMemcpyDeviceToHost, s), cudaLaunchHostFunc(s, hand_on, pinned);
        while (!*(volatile pthread_t *)&started) {}
        pthread_join(started, nullptr);
    }
    CASE(memory_of_a_callback) {
        cudaLaunchHostFunc(s, tidy, nullptr), cudaLaunchHostFunc(t, tidy, nullptr), tidy(nullptr);
        cudaLaunchHostFunc(s, look, pinned), cudaLaunchHostFunc(t, look, pinned);
    }
    cudaDeviceSynchronize();
    cudaMemcpy(host, b, BYTES, cudaMemcpyDeviceToHost);
    printf("%g %d\n", host[3], cudaGetLastError());
}
