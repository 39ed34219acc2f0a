/** Where a program's time goes. docs/programs.md is the guide.
 *
 *      const wk_profile *profile = wk_profile_program(c, model, WK_TENSORS(ids, mask), 1.0);
 *      const wk_profile_step *step;
 *      for (size_t i = 0; (step = wk_profile_step_at(profile, i)); i++)
 *          printf("%s: %.0f ns\n", step->node, step->nanoseconds);
 *
 *  Later releases may lengthen the structs, and change the texts that describe a step. */
#ifndef WICK_PROFILE_H
#define WICK_PROFILE_H

#include <wick/types.h>

struct wk_program;

/** A step of a replayed plan, or a node that is interpreted. No text is NULL. */
typedef struct wk_profile_step {
    const char *node;   // as the file names it. A fused step has the name of its first node.
    const char *target; // that node's operator, such as "aten.conv2d.default"
    const char *kernel; // such as "convolution 3x3 depthwise"
    const char *shapes; // such as "32 -> 32 channels, 56x56"
    bool is_replayed;
    wk_dtype dtype;            // of its result, or WK_NO_DTYPE
    double start, nanoseconds; // on a clock that stops while a step is being reported
    double flops;              // two for each term of its products, as the direct method has them
    double bytes;              // of its operands, each counted once
    double weight_bytes;       // the part of those that is constant

    // What the FLOPs and the bytes would take at the machine's limits. They are 0 in a hook, and on
    // a GPU.
    double compute_nanoseconds, memory_nanoseconds;
} wk_profile_step;

/** Has `hook` called after each step of the programs that this context runs, on the same thread.
 *  It borrows the step for the call, and must not use the context. It may be called between the
 *  hooks of wk_set_long_work_hooks. NULL takes the hook away.
 *
 *  A program's first run on inputs of some layout is interpreted, and later ones are replayed. A
 *  GPU is waited for after each step. */
WK_API void wk_set_step_hook(wk_ctx *c, void (*hook)(void *state, const wk_profile_step *step),
                             void *state);

// Profiles

/** A handle to the steps of a program's run, each with its least time in many runs. */
typedef struct wk_profile wk_profile;

enum { WK_MAX_PROFILE_STEPS = 500000 };

/** Warms a program up, and then runs it on inputs as wk_run takes them, for about `seconds`, which
 *  is from 0 to 3600. It writes to neither the program nor the inputs: each run has a copy of what
 *  it changes. The context's step hook is not called. */
WK_API wk_profile *wk_profile_program(wk_ctx *c, const struct wk_program *program,
                                      wk_tensor *const *inputs, size_t count, double seconds);

typedef struct wk_profile_summary {
    size_t step_count, run_count;
    double nanoseconds;       // of the steps and the gaps between them, each at its least
    double gap_nanoseconds;   // of the gaps alone
    double plain_nanoseconds; // of the fastest of as many runs whose steps were not timed
    double peak_gflops;       // as wk_peak_gflops gives it; 0 on a GPU
    double weight_bandwidth;  // as wk_read_bandwidth gives it for all the weights' bytes; likewise
} wk_profile_summary;

/** These give NULL for a NULL profile, and past the last step. Pointers are valid while the profile
 *  lives. Starts count from the start of the run. */
WK_API const wk_profile_summary *wk_summarize_profile(const wk_profile *profile);
WK_API const wk_profile_step *wk_profile_step_at(const wk_profile *profile, size_t index);

/** Writes the steps as Chrome's trace-event JSON, which Perfetto opens. Replaces the file
 *  atomically. */
WK_API bool wk_save_profile_trace(wk_ctx *c, const char *path, const wk_profile *profile);

// The processor's limits, on the context's threads and the instruction set in use. Each call
// measures anew, for about `seconds`, which is from 0 to 3600, and gives 0 on an error.

/** Of float32 multiply-adds, in GFLOP/s. */
WK_API double wk_peak_gflops(wk_ctx *c, double seconds);

/** Of reading a buffer of that size over and over, in GB/s. It allocates the buffer. */
WK_API double wk_read_bandwidth(wk_ctx *c, size_t bytes, double seconds);

#endif
