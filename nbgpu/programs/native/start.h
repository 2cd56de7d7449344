/* How a program starts, and the few functions that glibc keeps out of its shared library. With these, a program
 * links against nothing but the libraries that every Python process already has. */

extern int main(int, char **, char **);
extern int __libc_start_main(void *, int, char **, void *, void *, void *, void *);
extern int __cxa_atexit(void (*)(void *), void *, void *), __cxa_at_quick_exit(void (*)(void *), void *);
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
extern void (*__init_array_start[])(int, char **, char **), (*__init_array_end[])(int, char **, char **);

static void prepare(void);

void *__dso_handle = &__dso_handle;

int atexit(void (*function)(void)) { return __cxa_atexit((void (*)(void *))function, 0, __dso_handle); }
int at_quick_exit(void (*function)(void)) { return __cxa_at_quick_exit((void (*)(void *))function, __dso_handle); }
int pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void)) {
    return __register_atfork(before, parent, child, __dso_handle);
}

#if __GLIBC_MINOR__ < 33
#ifdef __x86_64__
enum { STAT_VERSION = 1 };
#else
enum { STAT_VERSION = 0 };
#endif
#define STAT(name, Subject) \
    extern int __##name(int, Subject, void *); \
    int stand_in_for_##name(Subject subject, void *result) { return __##name(STAT_VERSION, subject, result); }
STAT(xstat, const char *) STAT(lxstat, const char *) STAT(fxstat, int)
__asm__(".weak stat, lstat, fstat\n"
        "stat = stand_in_for_xstat\nlstat = stand_in_for_lxstat\nfstat = stand_in_for_fxstat");
#endif

/* Every version of glibc leaves the constructors to this function when it is given one. */
static void construct(int count, char **arguments, char **environment) {
    prepare();
    for (long i = 0; i < __init_array_end - __init_array_start; ++i) __init_array_start[i](count, arguments,
        environment);
}

__attribute__((used)) static void begin(long *stack, void *loader_cleanup) {
    __libc_start_main(main, stack[0], (char **)stack + 1, construct, 0, loader_cleanup, stack);
}

#ifdef __x86_64__
__asm__(".text\n.globl _start\n_start: .cfi_startproc\n.cfi_undefined rip\n"
        "xor %ebp, %ebp\nmov %rsp, %rdi\nmov %rdx, %rsi\nand $-16, %rsp\ncall begin\n.cfi_endproc");
static long stack_pointer(ucontext_t *context) { return context->uc_mcontext.gregs[REG_RSP]; }
#else
__asm__(".text\n.globl _start\n_start: .cfi_startproc\n.cfi_undefined x30\n"
        "mov x29, #0\nmov x30, #0\nmov x1, x0\nmov x0, sp\nbl begin\n.cfi_endproc");
static long stack_pointer(ucontext_t *context) { return context->uc_mcontext.sp; }
#endif
