#include "common.h"

#define SHOW(call) printf("%d: %s\n", (int)(call), #call)
#define MADE(call) (made = (call), printf("%d %d: %s\n", status, made != NULL, #call))
#define ASK(type, function, ...) ({ type value = 0; size_t size = 0; \
    if (function(__VA_ARGS__, sizeof value, &value, &size) || size != sizeof value) puts("no " #__VA_ARGS__); value; })
#define TEXT(function, ...) (function(__VA_ARGS__, sizeof text, text, NULL) ? "failed" : text)
#define SIZES(...) ((size_t[]){__VA_ARGS__})
#define NO_EVENTS 0, NULL, NULL
#define FORMAT(...) (&(cl_image_format){__VA_ARGS__})
#define IMAGE(flags, format, pointer, ...) \
    clCreateImage(context, flags, format, &(cl_image_desc){__VA_ARGS__}, pointer, &status)

static char text[1 << 12];
static void *made;
