// Sources include this beside hiprand_kernel.h. Its own functions, which the host calls, are not here.
