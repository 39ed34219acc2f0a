/** The sticky error, and warnings. */
#include "base/cleanup.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

WK_PRINTF(3, 0)
static void write_message(const wk_ctx *c, char *message, const char *format, va_list values) {
    int used = c->operator_name ? snprintf(message, WK_MESSAGE_BYTES, "%s: ", c->operator_name) : 0;
    vsnprintf(message + used, (size_t)(WK_MESSAGE_BYTES - used), format, values);
}

void wk_report(wk_ctx *c, wk_code code, const char *format, ...) {
    if (!wk_ready(c)) return;
    va_list values;
    va_start(values, format);
    write_message(c, c->message, format, values);
    va_end(values);
    c->status = code;
}

void wk_report_system(wk_ctx *c, int error_number, const char *format, ...) {
    if (!wk_ready(c)) return;
    char what[WK_MESSAGE_BYTES], why[128] = "unknown error";
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    (void)strerror_r(error_number, why, sizeof why);
    wk_report(c, WK_EIO, "%s: %s", what, why);
    c->system_error = error_number;
}

void wk_warn(wk_ctx *c, const char *format, ...) {
    if (!c->warn) return;
    char message[WK_MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    write_message(c, message, format, values);
    va_end(values);
    c->warn(c->warn_state, message);
}

void wk_raise(wk_ctx *c, wk_code code, const char *message) {
    if (code != WK_OK) wk_report(c, code, "%s", message ? message : "");
}

wk_code wk_status(const wk_ctx *c) { return c ? c->status : WK_ENOMEM; }
int32_t wk_errno(const wk_ctx *c) { return c ? c->system_error : 0; }

const char *wk_message(const wk_ctx *c) {
    return c ? c->message : "out of memory: the context is NULL";
}

void wk_clear(wk_ctx *c) {
    if (!c) return;
    c->status = WK_OK;
    c->system_error = 0;
    c->message[0] = 0;
}

void wk_begin_cleanup(wk_ctx *c, wk_saved_error *saved) {
    saved->status = c ? c->status : WK_OK;
    if (saved->status == WK_OK) return;
    saved->system_error = c->system_error;
    memcpy(saved->message, c->message, sizeof saved->message);
    wk_clear(c);
}

bool wk_end_cleanup(wk_ctx *c, const wk_saved_error *saved) {
    if (saved->status == WK_OK) return wk_ready(c);
    c->status = saved->status;
    c->system_error = saved->system_error;
    memcpy(c->message, saved->message, sizeof c->message);
    return false;
}
