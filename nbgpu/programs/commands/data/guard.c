/* Part of each object that a stand-in writes. The system's linker then fails, and prints this as the missing name. */
extern const char guard __asm__("nbgpu made this object: link it with the nvcc or g++ that its stand-ins put on PATH");
__attribute__((used, retain)) static const char *const reference = &guard;
