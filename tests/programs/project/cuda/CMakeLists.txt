cmake_minimum_required(VERSION 3.20)
project(scale LANGUAGES C CXX CUDA)
find_package(CUDAToolkit REQUIRED)

add_library(scale STATIC unused.cpp scale.cu times.cu)
set_target_properties(scale PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "75;80")
add_executable(program main.cpp show.cpp checksum.c trip.c)
target_link_libraries(program PRIVATE scale CUDA::cudart)
