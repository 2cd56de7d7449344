// Every HIP source has this already: see nbgpu_prelude.h.
