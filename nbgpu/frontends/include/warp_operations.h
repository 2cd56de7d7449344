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
    __NBGPU_XOR
};
