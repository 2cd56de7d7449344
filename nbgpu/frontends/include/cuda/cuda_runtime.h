// Every CUDA source has this already: see nbgpu_prelude.h.
