#include <stdio.h>
#include "particle.h"

extern __device__ float gravity;

static __global__ void step(Particle *particle) { particle->advance(gravity); }

int main() {
    Particle *particle;
    cudaMallocManaged(&particle, sizeof(Particle));
    *particle = {100};
    step<<<1, 1>>>(particle);
    bounce(particle);
    cudaDeviceSynchronize();
    particle->advance(1);
    printf("%g\n", particle->height);
}
/* prints:
-91
*/
