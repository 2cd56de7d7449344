#include "check.h"

__global__ void paint(cudaSurfaceObject_t surface) {
    surf2Dwrite(10.0f * threadIdx.y + threadIdx.x, surface, threadIdx.x * sizeof(float), threadIdx.y);
}

__global__ void look(cudaTextureObject_t blended, cudaTextureObject_t wrapped, cudaTextureObject_t pixels) {
    printf("%g %g %g\n", tex2D<float>(blended, 1.5f, 2.5f), tex2D<float>(blended, 1.75f, 1.0f), tex2D<float>(blended, -3, 9));
    printf("%g %g\n", tex2D<float>(wrapped, 1.3f, 0.1f), tex2D<float>(wrapped, -0.1f, 1.1f));
    printf("%g %g\n", tex1Dfetch<float2>(pixels, 1).y, tex1Dfetch<float2>(pixels, 2).x);
}

int main() {
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocArray(&array, &format, 4, 4, cudaArraySurfaceLoadStore));
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    cudaSurfaceObject_t surface;
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, dim3(4, 4)>>>(surface);

    cudaTextureObject_t blended, wrapped, pixels;
    cudaTextureDesc sampler = {{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
    CHECK(cudaCreateTextureObject(&blended, &resource, &sampler, NULL));
    sampler = {{cudaAddressModeWrap, cudaAddressModeMirror}};
    sampler.normalizedCoords = 1;
    CHECK(cudaCreateTextureObject(&wrapped, &resource, &sampler, NULL));

    uchar2 bytes[] = {{0, 0}, {255, 51}};
    resource = {cudaResourceTypeLinear};
    resource.res.linear = {NULL, cudaCreateChannelDesc<uchar2>(), sizeof bytes};
    CHECK(cudaMalloc(&resource.res.linear.devPtr, sizeof bytes));
    CHECK(cudaMemcpy(resource.res.linear.devPtr, bytes, sizeof bytes, cudaMemcpyHostToDevice));
    sampler = {};
    sampler.readMode = cudaReadModeNormalizedFloat;
    CHECK(cudaCreateTextureObject(&pixels, &resource, &sampler, NULL));

    look<<<1, 1>>>(blended, wrapped, pixels);
    CHECK(cudaDeviceSynchronize());
    float corner;
    CHECK(cudaMemcpy2DFromArray(&corner, sizeof corner, array, 3 * sizeof(float), 2, sizeof corner, 1, cudaMemcpyDeviceToHost));
    printf("%g\n", corner);
    CHECK(cudaDestroyTextureObject(blended));
    CHECK(cudaFreeArray(array));
}
/* prints:
21 6.25 30
1 33
0.2 0
23
*/
