struct Particle {
    float height;
    __host__ __device__ void advance(float fall);
};

void bounce(Particle *particle);
