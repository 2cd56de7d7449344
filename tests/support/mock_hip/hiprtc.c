/* The real hipRTC, under the name that CuPy looks for.

Its code objects go back unchanged. The card cannot run them, so what each was made from is left for it in RECIPES,
in a file that is named for the code's hash: a letter for the kind of each field, its text, and a zero. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    void *real;
    FILE *fields;
    char *recipe, **names;
    size_t size, name_count;
} Program;

static void *find(const char *name) {
    void *library = dlopen(HIPRTC, RTLD_NOW | RTLD_LOCAL), *function = library ? dlsym(library, name) : NULL;
    if (!function) fprintf(stderr, "mock HIP: %s\n", dlerror()), abort();
    return function;
}

#define REAL(name) ((int (*)())find(name))

static void note(Program *program, char kind, const char *text) { fprintf(program->fields, "%c%s%c", kind, text, 0); }

const char *hiprtcGetErrorString(int status) { return ((const char *(*)(int))find(__func__))(status); }
int hiprtcVersion(int *major, int *minor) { return REAL(__func__)(major, minor); }
int hiprtcGetCodeSize(Program *program, size_t *size) { return REAL(__func__)(program->real, size); }
int hiprtcGetProgramLogSize(Program *program, size_t *size) { return REAL(__func__)(program->real, size); }
int hiprtcGetProgramLog(Program *program, char *log) { return REAL(__func__)(program->real, log); }

int hiprtcGetLoweredName(Program *program, const char *name, const char **lowered) {
    return REAL(__func__)(program->real, name, lowered);
}

int hiprtcCreateProgram(Program **made, const char *source, const char *name, int count, const char **headers,
                        const char **header_names) {
    Program *program = *made = calloc(1, sizeof(Program));
    program->fields = open_memstream(&program->recipe, &program->size);
    note(program, 's', source);
    for (int index = 0; index < count; index++) note(program, 'f', header_names[index]), note(program, 'h', headers[index]);
    return REAL(__func__)(&program->real, source, name, count, headers, header_names);
}

int hiprtcAddNameExpression(Program *program, const char *name) {
    program->names = realloc(program->names, (program->name_count + 1) * sizeof(char *));
    program->names[program->name_count++] = strdup(name);
    return REAL(__func__)(program->real, name);
}

int hiprtcCompileProgram(Program *program, int count, const char **options) {
    for (int index = 0; index < count; index++) note(program, 'o', options[index]);
    int status = REAL(__func__)(program->real, count, options);
    for (size_t index = 0; !status && index < program->name_count; index++) {
        const char *name = program->names[index], *lowered;
        if (!hiprtcGetLoweredName(program, name, &lowered)) note(program, 'n', name), note(program, 'l', lowered);
    }
    return status;
}

int hiprtcGetCode(Program *program, unsigned char *code) {
    size_t size = 0;
    int status = REAL(__func__)(program->real, code);
    if (status || (status = hiprtcGetCodeSize(program, &size))) return status;
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t index = 0; index < size; index++) hash = (hash ^ code[index]) * 0x100000001b3;
    char path[4096], partial[4200];
    snprintf(path, sizeof path, "%s/%016" PRIx64, RECIPES, hash);
    snprintf(partial, sizeof partial, "%s.%d", path, getpid());
    FILE *file = fopen(partial, "wb");
    fflush(program->fields);
    fwrite(program->recipe, 1, program->size, file);
    fclose(file);
    return rename(partial, path);
}

int hiprtcDestroyProgram(Program **made) {
    Program *program = *made;
    int status = REAL(__func__)(&program->real);
    fclose(program->fields);
    while (program->name_count) free(program->names[--program->name_count]);
    free(program->names), free(program->recipe), free(program);
    return status;
}
