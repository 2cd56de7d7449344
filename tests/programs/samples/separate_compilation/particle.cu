#include "particle.h"

__device__ float gravity = 10;

__host__ __device__ void Particle::advance(float fall) { height -= fall; }

// It has the name of a kernel in the other file.
static __global__ void step(Particle *particle) { particle->height *= -1; }

void bounce(Particle *particle) { step<<<1, 1>>>(particle); }
