#define __NBGPU_VECTOR(T, count) typedef T T##count __attribute__((ext_vector_type(count)));
#define __NBGPU_VECTORS(T) \
    __NBGPU_VECTOR(T, 2) __NBGPU_VECTOR(T, 3) __NBGPU_VECTOR(T, 4) __NBGPU_VECTOR(T, 8) __NBGPU_VECTOR(T, 16)

__NBGPU_VECTORS(char) __NBGPU_VECTORS(uchar) __NBGPU_VECTORS(short) __NBGPU_VECTORS(ushort)
__NBGPU_VECTORS(int) __NBGPU_VECTORS(uint) __NBGPU_VECTORS(long) __NBGPU_VECTORS(ulong)
__NBGPU_VECTORS(half) __NBGPU_VECTORS(float) __NBGPU_VECTORS(double)
