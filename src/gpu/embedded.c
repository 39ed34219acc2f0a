#include "gpu/embedded.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#if WK_HAS_ZLIB
#define ZLIB_CONST
#include <zlib.h>

static bool unpack(const wk_embedded_file *file, unsigned char *target) {
    enum { GZIP_HEADER = 16 }; // zlib's request for one, which is added to the window's size
    z_stream stream = {.next_in = file->stored,
                       .avail_in = (uInt)file->stored_size,
                       .next_out = target,
                       .avail_out = (uInt)file->size};
    if (inflateInit2(&stream, GZIP_HEADER + MAX_WBITS) != Z_OK) return false;
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    return is_whole;
}
#else
static bool unpack(const wk_embedded_file *file, unsigned char *target) {
    memcpy(target, file->stored, file->size);
    return true;
}
#endif

void *wk_read_embedded(const wk_embedded_file *file) {
    unsigned char *contents = calloc(file->size + 1, 1);
    if (contents && unpack(file, contents)) return contents;
    free(contents);
    return NULL;
}
