/* All that a language may ask of the engine. The includer defines __NBGPU_PRIMITIVE and __NBGPU_BUILTIN. */
#pragma once

#include "warp_operations.h"

typedef unsigned __nbgpu_words __attribute__((ext_vector_type(4)));

/* A matrix operation, at which a warp's 32 lanes wait for each other. It is a fault if some never come. */
__NBGPU_PRIMITIVE __nbgpu_words __nbgpu_matrix(int operation, __nbgpu_words a, __nbgpu_words b, __nbgpu_words c);

/* Where the running block's shared memory starts. All of it lies within 32 bits of there. */
__NBGPU_PRIMITIVE unsigned long __nbgpu_shared_start(void);

/* 1 for an address in shared memory, 2 for one of a thread's own variable, and otherwise 0. */
__NBGPU_PRIMITIVE int __nbgpu_space(unsigned long address);

#ifdef __NBGPU_HARDWARE
#include "hardware.h"
#else

__NBGPU_BUILTIN unsigned __nbgpu_thread_index[3], __nbgpu_block_index[3];
__NBGPU_BUILTIN unsigned __nbgpu_block_size[3], __nbgpu_grid_size[3];
__NBGPU_BUILTIN unsigned __nbgpu_missing_threads[3]; /* from the last block along each axis */
__NBGPU_BUILTIN unsigned __nbgpu_lane, __nbgpu_dimensions;

/* Waits for the block's threads that have not exited. Gives how many voted yes, and above bit 32 how many came. */
__NBGPU_PRIMITIVE unsigned long __nbgpu_barrier(int vote);

/* Waits for the `size` threads of this one's tile, which are whole warps. Gives the value of the one with `rank`. */
__NBGPU_PRIMITIVE unsigned long __nbgpu_tile_barrier(unsigned size, unsigned long value, unsigned rank);

/* Waits for every block. It is a fault unless the launch is cooperative. */
__NBGPU_PRIMITIVE void __nbgpu_grid_barrier(void);
__NBGPU_PRIMITIVE unsigned long __nbgpu_is_cooperative(void);

/* Has a kernel run after this one. `parameters` come from the heap, and go back there. */
__NBGPU_PRIMITIVE void __nbgpu_launch(unsigned long function, void *parameters, const void *request);

/* Sets this thread's last error, and gives the one before. */
__NBGPU_PRIMITIVE int __nbgpu_swap_error(int error);

/* A warp operation among the lanes in `mask`, which wait for each other. */
__NBGPU_PRIMITIVE unsigned long __nbgpu_masked(int operation, unsigned long mask, unsigned long value, int lane);

/* A warp operation among the lanes that a warp in lockstep would have active here. */
__NBGPU_PRIMITIVE unsigned long __nbgpu_converged(int operation, unsigned long value, int lane);

/* Lets the other threads run. */
__NBGPU_PRIMITIVE void __nbgpu_pause(void);

/* Does nothing, unless the checker or the profiler is listening. */
__NBGPU_PRIMITIVE void __nbgpu_tell(int what, unsigned long value);

/* Ends the thread, as a return from the kernel does. */
__NBGPU_PRIMITIVE void __nbgpu_exit(void);

__NBGPU_PRIMITIVE unsigned long __nbgpu_clock(void);
__NBGPU_PRIMITIVE __attribute__((noreturn)) void __nbgpu_assertion_failed(const char *condition);
__NBGPU_PRIMITIVE void *__nbgpu_malloc(unsigned long size);
__NBGPU_PRIMITIVE void __nbgpu_free(void *pointer);

#endif
