// Sources include this beside curand_kernel.h. Its own functions, which the host calls, are not here.
