cmake_minimum_required(VERSION 3.21)
project(lanes LANGUAGES CXX)
enable_language(HIP)
find_package(hip REQUIRED)

add_library(lanes SHARED lanes.hip)
add_executable(program main.cpp)
target_link_libraries(program PRIVATE lanes hip::host)
