// Linked into a program that nvcc or hipcc builds on Linux, where it is called in place of `main`.
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define API(name) hip##name
#else
#define API(name) cuda##name
#endif
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

extern "C" int __real_main(int, char **, char **);

extern "C" int __wrap_main(int count, char **arguments, char **environment) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setvbuf(stdout, nullptr, _IOLBF, 1 << 16);  // As at a terminal, so that each line shows when it is printed.
    int status = __real_main(count, arguments, environment);
    API(Error_t) error = API(GetLastError)();
    if (error != API(Success))
        fprintf(stderr, "error: the program ended with an error pending: %s (%s)\n", API(GetErrorString)(error),
                API(GetErrorName)(error));
    return status;
}
