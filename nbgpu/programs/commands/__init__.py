"""The stand-ins for compilers, as Make and CMake call them, and the files that they write."""
