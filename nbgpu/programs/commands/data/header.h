/* nbgpu's stand-ins bring their own headers. This file is here for build tools to find. */
#ifndef __NBGPU_LISTING_HEADERS
#error "this header is a placeholder of nbgpu's: compile with the nvcc, hipcc or g++ that its stand-ins put on PATH"
#endif
