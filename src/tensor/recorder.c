#include "tensor/recorder.h"

static _Thread_local wk_ctx *watcher;

void wk_adopt_storage(wk_recorder *recorder, wk_storage *storage) {
    if (storage->serial) return;
    storage->serial = ++recorder->storage_count;
    storage->maker = wk_retain(recorder->maker);
}

void wk_note_literal(wk_recorder *recorder, wk_storage *storage) {
    wk_adopt_storage(recorder, storage);
    recorder->note_read(recorder, storage); // so that no step may write to it
}

void wk_abandon_recording(wk_recorder *recorder) {
    recorder->is_incomplete = true;
    if (recorder->flush) recorder->flush(recorder);
}

void wk_note_unrecorded_use(void) {
    if (WK_UNLIKELY(watcher)) wk_note_unrecorded_work(watcher);
}

wk_ctx *wk_watch_thread(wk_ctx *c) {
    wk_ctx *former = watcher;
    if (c) wk_note_unrecorded_use(); // the former one is about to miss what the thread does
    watcher = c;
    return former;
}
