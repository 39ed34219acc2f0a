/** The devices, and the back end of each. */
#include "cpu/backend.h"
#include "ops/ops.h"

#include <string.h>
#include <wick/runtime.h>

static const wk_backend *const backends[] = {&wk_cpu_backend};

static const wk_backend *find_backend(wk_device device) {
    for (size_t i = 0; i < WK_COUNT_OF(backends); i++)
        if (backends[i]->device == device) return backends[i];
    return NULL;
}

const wk_backend *wk_backend_for(wk_device device) {
    return find_backend(device == WK_NO_DEVICE ? WK_CPU : device);
}

wk_device wk_device_at(size_t index) {
    return index < WK_COUNT_OF(backends) ? backends[index]->device : WK_NO_DEVICE;
}

const char *wk_device_name(wk_device device) {
    const wk_backend *backend = find_backend(device);
    return backend ? backend->name : NULL;
}

wk_device wk_device_find(wk_ctx *c, const char *name) {
    if (!wk_ready(c)) return WK_NO_DEVICE;
    for (size_t i = 0; name && i < WK_COUNT_OF(backends); i++) {
        size_t length = strlen(backends[i]->name);
        if (!strncmp(name, backends[i]->name, length) &&
            (!name[length] || !strcmp(name + length, ":0")))
            return backends[i]->device;
    }
    wk_report(c, WK_EVALUE, "there is no device %s; this build has only 'cpu'",
              wk_quote(name).chars);
    return WK_NO_DEVICE;
}
