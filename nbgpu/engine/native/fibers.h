/* Each GPU thread that has to wait keeps a stack of its own, so it can wait anywhere: in a recursive
 * function, or behind a function pointer. Threads that never wait run in a plain loop on one stack. */

/* The clobber lists make the compiler save whatever its platform's calling convention needs. */
#if defined(__x86_64__)
#define FIBER_ENTRY __attribute__((sysv_abi, noreturn))
enum { ENTRY_GAP = 8 }; /* where a call would have pushed its return address */

static inline __attribute__((always_inline)) void jump(Context *from, Context *to, Block *block) {
    __asm__ volatile(
        "leaq 1f(%%rip), %%rax\n movq %%rax, 0(%0)\n movq %%rsp, 8(%0)\n movq %%rbp, 16(%0)\n"
        "movq 8(%1), %%rsp\n movq 16(%1), %%rbp\n jmpq *0(%1)\n1:"
        : "+d"(from), "+S"(to), "+D"(block)
        :
        : "rax", "rbx", "rcx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0", "xmm1", "xmm2", "xmm3",
          "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
          "memory", "cc");
}

static u64 read_clock(void) { return __builtin_ia32_rdtsc(); }

#elif defined(__aarch64__)
#define FIBER_ENTRY __attribute__((noreturn))
enum { ENTRY_GAP = 0 };

#ifdef __linux__
#define PLATFORM_REGISTER "x18",
#else
#define PLATFORM_REGISTER /* macOS and Windows keep x18 for themselves */
#endif

static inline __attribute__((always_inline)) void jump(Context *from, Context *to, Block *block) {
    register Block *x0 __asm__("x0") = block;
    register Context *x1 __asm__("x1") = from, *x2 __asm__("x2") = to;
    __asm__ volatile("adr x3, 1f\n mov x4, sp\n stp x3, x4, [x1]\n str x29, [x1, #16]\n"
                     "ldp x3, x4, [x2]\n ldr x29, [x2, #16]\n mov sp, x4\n br x3\n1:"
                     : "+r"(x0), "+r"(x1), "+r"(x2)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17",
                       PLATFORM_REGISTER "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "lr",
                       "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14",
                       "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28",
                       "v29", "v30", "v31", "memory", "cc");
}

/* Arm's counter ticks at tens of megahertz; scale it to about a gigahertz, as kernels expect of a GPU. */
static u64 read_clock(void) {
    u64 ticks, rate;
    __asm__ volatile("mrs %0, cntvct_el0\n mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(rate));
    return ticks * (rate && rate < 1000000000 ? 1000000000 / rate : 1);
}
#endif

/* Gives the turn to the next in the queue, whose last member is the scheduler. */
static inline __attribute__((always_inline)) u64 suspend(Thread *thread, Block *block, u32 state) {
    char *stack_limit = block->stack_limit;
    thread->state = state;
    jump(&thread->context, &(*block->cursor++)->context, block);
    block->stack_limit = stack_limit;
    return thread->value;
}

static void leave(Block *block) {
    Context abandoned;
    jump(&abandoned, &(*block->cursor++)->context, block);
    __builtin_unreachable();
}

static FIBER_ENTRY void run_unstarted(Block *block) {
    block->launch->entry(block);
    leave(block);
}

/* Runs unstarted threads on one stack until one of them waits or fails. */
static void start_fiber(Block *block, char *stack) {
    Context fiber = {(void *)run_unstarted, stack + block->launch->stack_size - ENTRY_GAP, 0};
    block->stack_limit = stack + block->launch->stack_reserve;
    block->queue[0] = &block->scheduler;
    block->cursor = block->queue;
    jump(&block->scheduler.context, &fiber, block);
}

static void run_queue(Block *block) {
    *block->cursor = &block->scheduler;
    block->cursor = block->queue + 1;
    jump(&block->scheduler.context, &block->queue[0]->context, block);
}
