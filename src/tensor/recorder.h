/** A recorder is shown the work that a context does, so that it can be done again without dispatch,
 *  or be put off. */
#pragma once

#include "tensor/storage.h"

struct wk_arg;
struct wk_op;
struct wk_problem;

typedef struct wk_recorder wk_recorder;

struct wk_recorder {
    /** Called when the host reads elements, and so may act on their values. */
    void (*note_read)(wk_recorder *recorder, const wk_storage *storage);

    // The other functions may be NULL.

    /** Called once a problem has run. It may set an error. */
    void (*record)(wk_ctx *c, wk_recorder *recorder, const struct wk_problem *problem);
    /** Called before a problem runs. Returns true if it is not to be run now. */
    bool (*hold)(wk_ctx *c, wk_recorder *recorder, const struct wk_problem *problem);
    /** Runs the problems that have been held. */
    void (*flush)(wk_recorder *recorder);
    /** Takes the place of wk_run_bound for the calls that come from outside any operator. */
    void (*intercept)(wk_ctx *c, wk_recorder *recorder, const struct wk_op *op, struct wk_arg *args,
                      struct wk_arg *results);

    wk_object *maker; // if not NULL, each storage that it adopts holds a reference to this
    uint32_t storage_count;
    const char *node_name; // of the program's node that is running, or NULL
    bool is_in_operator;   // or in a segment; only then are new storages adopted by themselves
    bool is_incomplete;    // some work has not been a problem
};

/** Marks a new storage as one that the recorded work has made. */
void wk_adopt_storage(wk_recorder *recorder, wk_storage *storage);

WK_INLINE bool wk_is_adopted(const wk_recorder *recorder, const wk_storage *storage) {
    return storage->serial && storage->maker == recorder->maker;
}

/** For a new storage that the host has filled from no tensor: a trace keeps it as a constant. */
void wk_note_literal(wk_recorder *recorder, wk_storage *storage);

WK_COLD void wk_abandon_recording(wk_recorder *recorder);

/** Comes before work on tensors that is no problem, and so could not be replayed or put off. */
WK_INLINE void wk_note_unrecorded_work(wk_ctx *c) {
    if (WK_UNLIKELY(c->recorder)) wk_abandon_recording(c->recorder);
}

/** The same for a function with no context. It goes to the one that watches this thread, if any. */
void wk_note_unrecorded_use(void);

/** Sets that context, which may be NULL, and returns the former one. */
wk_ctx *wk_watch_thread(wk_ctx *c);
