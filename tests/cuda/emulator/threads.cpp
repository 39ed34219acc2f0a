/** Running a grid. Each thread is a fiber, and runs until it waits. A warp gets as far ahead of the
 *  next as the barriers let it, which is what shows a missing one; and since that shows in only one
 *  direction, launches go through blocks, warps and lanes forward and backward in turn. */
#include "emulator.h"

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <vector>

#if !defined(__x86_64__)
#error "the emulator switches stacks in x86-64 assembly"
#endif

// Many times quicker than swapcontext, which makes system calls.
extern "C" void switch_stack(void **saved, void *next);
asm(R"(.text
switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    pop %rax
    jmp *%rax
)");

namespace {

constexpr unsigned WARP = 32, MAX_THREADS = 1024, SAVED_REGISTERS = 6;
constexpr size_t STACK_BYTES =
    (128 << 10) + 320; // not a power of 2, so that stacks share the cache

enum State { NEW, AT_WARP, AT_BARRIER, ENDED };

struct Fiber {
    State state;
    int line;
    unsigned word;
    char *stack;
    void *top;
};

Machine machine;
Fiber fibers[MAX_THREADS];
std::vector<char *> free_stacks;
void *scheduler;
const Program *running;
const void *running_arguments;
unsigned exchanged[WARP + 1]; // then a bit for each that is not zero
bool goes_backward;

sigjmp_buf escape;
CUresult failure;
const char *reason;

[[noreturn]] void fail(CUresult error, const char *why) {
    failure = error;
    reason = why;
    siglongjmp(escape, 1);
}

void on_signal(int signal) {
    if (signal == SIGILL)
        fail(CUDA_ERROR_MISALIGNED_ADDRESS,
             "misaligned an access, left an array's bounds, or did undefined arithmetic");
    if (signal == SIGFPE) fail(CUDA_ERROR_LAUNCH_FAILED, "divided by zero");
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "touched memory outside every allocation");
}

void wait(State state, int line) {
    Fiber &own = fibers[machine.thread.x];
    own.state = state;
    own.line = line;
    switch_stack(&own.top, scheduler);
}

const unsigned *exchange(unsigned mask, unsigned word, int line) {
    if (mask != ~0u)
        fail(CUDA_ERROR_LAUNCH_FAILED, "named only part of a warp, which is not emulated");
    fibers[machine.thread.x].word = word;
    wait(AT_WARP, line);
    return exchanged;
}

void start() {
    running->run(running_arguments);
    wait(ENDED, 0);
}

void resume(unsigned thread) {
    Fiber &fiber = fibers[thread];
    if (fiber.state == NEW) {
        fiber.stack = free_stacks.back();
        free_stacks.pop_back();
        void **entry = reinterpret_cast<void **>(fiber.stack + STACK_BYTES) - 2;
        *entry = reinterpret_cast<void *>(start);
        fiber.top = entry - SAVED_REGISTERS;
    }
    machine.thread.x = thread;
    switch_stack(&scheduler, fiber.top);
    if (fiber.state == ENDED) free_stacks.push_back(fiber.stack);
}

unsigned in_order(unsigned i, unsigned count) { return goes_backward ? count - 1 - i : i; }

bool are_together(unsigned first, unsigned count) {
    for (unsigned i = first; i < first + count; i++)
        if (fibers[i].state != fibers[first].state || fibers[i].line != fibers[first].line) {
            machine.thread.x = i;
            return false;
        }
    return true;
}

/** Until all its lanes have ended or reached a barrier. */
void run_warp(unsigned first) {
    for (;;) {
        bool exchanges = false;
        for (unsigned i = 0; i < WARP; i++) {
            unsigned thread = first + in_order(i, WARP);
            resume(thread);
            exchanges |= fibers[thread].state == AT_WARP;
        }
        if (!exchanges) return;
        if (!are_together(first, WARP))
            fail(CUDA_ERROR_LAUNCH_FAILED, "diverged from its warp at a shuffle or vote");
        exchanged[WARP] = 0;
        for (unsigned lane = 0; lane < WARP; lane++) {
            exchanged[lane] = fibers[first + lane].word;
            exchanged[WARP] |= unsigned(exchanged[lane] != 0) << lane;
        }
    }
}

void run_block() {
    const unsigned threads = machine.block_size.x;
    memset(running->shared_begin, 0xdb, running->shared_end - running->shared_begin);
    for (unsigned i = 0; i < threads; i++) fibers[i].state = NEW;
    do {
        for (unsigned i = 0; i < threads / WARP; i++) run_warp(in_order(i, threads / WARP) * WARP);
        if (!are_together(0, threads))
            fail(CUDA_ERROR_LAUNCH_FAILED, "diverged from its block at a barrier");
    } while (fibers[0].state != ENDED);
}

void prepare() {
    static char *stacks =
        static_cast<char *>(mmap(nullptr, MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    static const std::string order = setting("WICK_EMULATOR_ORDER", "both");
    static unsigned launches;
    // By a hash, so that a loop of two launches does not give each the same direction every time.
    goes_backward = order == "both" ? ++launches * 0x9e3779b9u >> 31 : order == "backward";
    if (free_stacks.size() != MAX_THREADS) {
        free_stacks.clear();
        for (unsigned i = 0; i < MAX_THREADS; i++) free_stacks.push_back(stacks + i * STACK_BYTES);
    }
    machine.barrier = [](int line) { wait(AT_BARRIER, line); };
    machine.exchange = exchange;
    supply_numbers(machine);
}

} // namespace

void run_grid(const Program &program, Machine::Triple grid, Machine::Triple block,
              const void *arguments) {
    prepare();
    running = &program;
    running_arguments = arguments;
    *program.machine = &machine;
    machine.grid_size = grid;
    machine.block_size = block;

    const int signals[] = {SIGSEGV, SIGILL, SIGFPE};
    struct sigaction handler = {}, before[3];
    handler.sa_handler = on_signal;
    handler.sa_flags = SA_NODEFER;
    for (int i = 0; i < 3; i++) sigaction(signals[i], &handler, &before[i]);
    if (sigsetjmp(escape, 0)) {
        lose_device(failure, std::string(program.name) + ": thread " +
                                 std::to_string(machine.thread.x) + " of block " +
                                 std::to_string(machine.block.x) + ", " +
                                 std::to_string(machine.block.y) + " " + reason);
    } else {
        for (unsigned y = 0; y < grid.y; y++)
            for (unsigned x = 0; x < grid.x; x++) {
                machine.block = {in_order(x, grid.x), in_order(y, grid.y), 0};
                run_block();
            }
    }
    for (int i = 0; i < 3; i++) sigaction(signals[i], &before[i], nullptr);
}
