/** A profile in Chrome's trace-event format: a complete event ("ph": "X") for each step. */
#include "io/json.h"
#include "io/output.h"

#include <stdio.h>
#include <wick/profile.h>

static void add_text(wk_ctx *c, wk_buffer *json, const char *before, const char *text) {
    wk_buffer_add_text(c, json, before);
    wk_json_add_string(c, json, text);
}

static void add_count(wk_ctx *c, wk_buffer *json, const char *before, double count) {
    wk_buffer_add_text(c, json, before);
    wk_buffer_add_decimal(c, json, (uint64_t)count);
}

/** The format counts microseconds. "%f" would write the locale's decimal point. */
static void add_time(wk_ctx *c, wk_buffer *json, const char *before, double nanoseconds) {
    char text[64];
    const uint64_t whole = (uint64_t)nanoseconds;
    snprintf(text, sizeof text, "%s%" PRIu64 ".%03" PRIu64, before, whole / 1000, whole % 1000);
    wk_buffer_add_text(c, json, text);
}

static void add_event(wk_ctx *c, wk_buffer *json, const wk_profile_step *step) {
    add_text(c, json, "{\"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"name\": ", step->node);
    add_text(c, json, ", \"cat\": ", step->kernel);
    add_time(c, json, ", \"ts\": ", step->start);
    add_time(c, json, ", \"dur\": ", step->nanoseconds);
    add_text(c, json, ", \"args\": {\"operator\": ", step->target);
    add_text(c, json, ", \"shapes\": ", step->shapes);
    add_count(c, json, ", \"flops\": ", step->flops);
    add_count(c, json, ", \"bytes\": ", step->bytes);
    wk_buffer_add_text(c, json, ", \"replayed\": ");
    wk_buffer_add_text(c, json, step->is_replayed ? "true}}" : "false}}");
}

WK_COLD bool wk_save_profile_trace(wk_ctx *c, const char *path, const wk_profile *profile) {
    if (!wk_ready(c)) return false;
    if (!path || !profile)
        return wk_fail(c, WK_ETYPE, "save_profile_trace: the %s is NULL",
                       path ? "profile" : "path");
    wk_buffer json = {0};
    wk_buffer_add_text(c, &json, "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [");
    const wk_profile_step *step;
    for (size_t i = 0; (step = wk_profile_step_at(profile, i)); i++) {
        wk_buffer_add_text(c, &json, i ? ",\n" : "\n");
        add_event(c, &json, step);
    }
    const size_t mark = c->scope_count;
    wk_output_file *file = wk_buffer_add_text(c, &json, "\n]}\n") ? wk_output_start(c, path) : NULL;
    if (file) {
        wk_output_write(c, file, json.data, json.size);
        wk_output_finish(c, file);
    }
    wk_scope_drop(c, mark);
    wk_buffer_free(c->allocator, &json);
    return wk_ready(c);
}
