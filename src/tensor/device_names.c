/** The names of devices. */
#include "tensor/backend.h"

#include <string.h>

#define NAMES(kind)                                                                             \
    {                                                                                           \
        kind ":0", kind ":1", kind ":2", kind ":3", kind ":4", kind ":5", kind ":6", kind ":7", \
            kind ":8", kind ":9", kind ":10", kind ":11", kind ":12", kind ":13", kind ":14",   \
            kind ":15"                                                                          \
    }

static const struct {
    wk_device first;
    const char *name;
    char names[WK_MAX_DEVICES][sizeof "vulkan:15"];
} kinds[] = {{WK_CUDA, "cuda", NAMES("cuda")}, {WK_VULKAN, "vulkan", NAMES("vulkan")}};

const char *wk_device_name(wk_device device) {
    for (size_t i = 0; i < WK_COUNT_OF(kinds); i++)
        if (device >= kinds[i].first && device < kinds[i].first + WK_MAX_DEVICES)
            return kinds[i].names[device - kinds[i].first];
    return device == WK_CPU ? "cpu" : NULL;
}

wk_device wk_device_find(wk_ctx *c, const char *name) {
    if (!wk_ready(c)) return WK_NO_DEVICE;
    if (name && (!strcmp(name, "cpu") || !strcmp(name, "cpu:0"))) return WK_CPU;
    for (size_t i = 0; name && i < WK_COUNT_OF(kinds); i++) {
        if (!strcmp(name, kinds[i].name)) return kinds[i].first;
        for (int index = 0; index < WK_MAX_DEVICES; index++)
            if (!strcmp(name, kinds[i].names[index])) return kinds[i].first + index;
    }
    wk_report(c, WK_EVALUE,
              "there is no device %s; the names are 'cpu', 'cuda' and 'vulkan', and for a GPU an "
              "index up to %d may follow, as in 'cuda:1'",
              wk_quote(name).chars, WK_MAX_DEVICES - 1);
    return WK_NO_DEVICE;
}
