// nvcc's own headers bring these in, so programs use them without an #include. Read when a source has `main`.
#pragma once
#pragma clang system_header

#include <ctype.h>
#include <sys/select.h>
#include <sys/types.h>
