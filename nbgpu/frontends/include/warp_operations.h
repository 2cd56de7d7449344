/* Shared by the languages, which ask for these, and the engine's scheduler, which does them. */
#pragma once

enum {
    __NBGPU_SHUFFLE, /* the value of the lane named */
    __NBGPU_BALLOT,  /* the lanes whose value is not zero */
    __NBGPU_MATCH,   /* the lanes whose value equals ours */
    __NBGPU_ADD,
    __NBGPU_MIN, /* of signed 64-bit values */
    __NBGPU_MAX,
    __NBGPU_AND,
    __NBGPU_OR,
    __NBGPU_XOR,
    __NBGPU_MATRIX /* only through __nbgpu_matrix */
};

/* What 32 lanes do with the words that each brings: four as `a`, and for a product two as `b` and four as `c`.
 * A matrix here is 8 by 8 items of 16 bits. As a fragment, each lane has two neighbours from one row of it. */
enum {
    __NBGPU_MEET,         /* nothing */
    __NBGPU_FROM_ROWS,    /* lane 8i + r has row r of matrix i, and word i of the result is that matrix's fragment */
    __NBGPU_FROM_COLUMNS, /* the same, transposed */
    __NBGPU_TO_ROWS,      /* the inverses of those two */
    __NBGPU_TO_COLUMNS,
    __NBGPU_TRANSPOSE,    /* of the fragment in the first word */
    __NBGPU_PRODUCT       /* a * b + c, laid out as in PTX's mma.m16n8; a's format is the next byte, and then b's */
};
enum {
    __NBGPU_F16, __NBGPU_BF16, __NBGPU_TF32, __NBGPU_E4M3, __NBGPU_E5M2, /* these sum into floats */
    __NBGPU_S8, __NBGPU_U8, __NBGPU_S4, __NBGPU_U4, __NBGPU_B1_AND, __NBGPU_B1_XOR, /* and these into ints */
    __NBGPU_F64 /* as in mma.m8n8k4 */
};

/* What our headers tell the checker and the profiler, with the value that goes with it. */
enum {
    __NBGPU_COPYING,        /* whether the thread's stores from here on are those of an asynchronous copy */
    __NBGPU_COPIES_COMMIT,  /* the thread's loose copies become a group */
    __NBGPU_COPIES_WAIT,    /* for all but so many of its latest groups; with -1, for the loose copies too */
    __NBGPU_COPIES_ARRIVE,  /* its copies so far are awaited through the barrier at this address */
    __NBGPU_BARRIER_PASSED, /* it has seen a phase of the barrier at this address end */
    __NBGPU_IN_ROWS,        /* whether its accesses from here on are a matrix's rows, served eight lanes at a time */
    __NBGPU_OWN_STATE,      /* whether the accesses from here on are to a variable of ours, which starts all ones */
    __NBGPU_TILE_START,     /* the address of a wmma tile */
    __NBGPU_TILE_STRIDE,    /* the bytes from one of its rows to the next */
    __NBGPU_MATRIX_FLOPS    /* this lane's share of a product's operations */
};
