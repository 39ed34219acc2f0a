/** Telling formats apart by their first bytes, and naming what people download by mistake. */
#include "io/checkpoint.h"
#include "io/npy.h"
#include "io/safetensors.h"
#include "io/zip.h"

#include <string.h>

typedef struct {
    unsigned char bytes[512];
    size_t size;
    unsigned char last; // of the whole file
} sample;

/** Whether `text` stands at `offset`, with its lower-case letters in either case. */
static bool has_at(const sample *start, size_t offset, const char *text) {
    for (; *text; text++, offset++) {
        if (offset >= start->size) return false;
        unsigned char byte = start->bytes[offset];
        bool is_capital = byte >= 'A' && byte <= 'Z';
        if (byte != (unsigned char)*text && !(is_capital && byte - 'A' + 'a' == *text))
            return false;
    }
    return true;
}

static bool contains(const sample *start, const char *text) {
    for (size_t offset = 0; offset < start->size; offset++)
        if (has_at(start, offset, text)) return true;
    return false;
}

static bool is_space(int byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static size_t skip_space(const sample *start, size_t offset) {
    while (offset < start->size && is_space(start->bytes[offset])) offset++;
    return offset;
}

static size_t skip_byte_order_mark(const sample *start, size_t offset) {
    return has_at(start, offset, "\xef\xbb\xbf") ? offset + 3 : offset;
}

static bool is_all_zero(const sample *start) {
    for (size_t i = 0; i < start->size; i++)
        if (start->bytes[i]) return false;
    return true;
}

/** The format has no signature, only a length and then JSON. A text file never has the zero
 *  bytes that end that length. */
static bool is_safetensors(const sample *start) {
    size_t json = skip_space(start, skip_byte_order_mark(start, WK_SAFETENSORS_PREFIX));
    return has_at(start, json, "{") &&
           wk_little_endian(start->bytes, WK_SAFETENSORS_PREFIX) <= UINT32_MAX;
}

static bool is_json_object(const sample *start) {
    size_t first = skip_space(start, skip_byte_order_mark(start, 0)),
           next = skip_space(start, first + 1);
    return has_at(start, first, "{") && (has_at(start, next, "\"") || has_at(start, next, "}"));
}

static const char *describe_text(const sample *start) {
    size_t first = skip_space(start, skip_byte_order_mark(start, 0));
    if (has_at(start, first, "version https://git-lfs"))
        return "it is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'";
    if (has_at(start, first, "/annex/objects/"))
        return "it is a git-annex pointer, not the file itself; fetch that with 'git annex get'";
    if (has_at(start, first, "<") &&
        (contains(start, "<html") || contains(start, "<!doctype html")))
        return "it is a web page (HTML); the download may have failed, or need a login";
    if (has_at(start, first, "<?xml"))
        return "it is XML text, perhaps a server's error message; the download may have failed";
    if (has_at(start, 0, "\xff\xfe") || has_at(start, 0, "\xfe\xff"))
        return "it is text in UTF-16; if it is an index, save it as UTF-8";
    return NULL;
}

/** Protocols 0 and 1 have no signature. They start an object, soon store the first in their memo,
 *  and end with a full stop. */
static bool is_early_pickle(const sample *start) {
    if (start->last != '.' || !start->bytes[0] || !strchr("(]}cSUVX", start->bytes[0]))
        return false;
    for (size_t i = 1; i < start->size; i++)
        if (start->bytes[i - 1] == 'q' && start->bytes[i] <= 1) return true;
    return contains(start, "p0\n") || contains(start, "p1\n");
}

static bool is_pickle(const sample *start) {
    if (start->size >= 2 && start->bytes[0] == 0x80)
        return start->bytes[1] >= 2 && start->bytes[1] <= 5;
    return is_early_pickle(start) || has_at(start, 0, "L119547037146038801333356"); // torch.save's
}

static const char *describe_binary(const sample *start) {
    if (is_pickle(start))
        return "it is a Python pickle, but not one that torch.save wrote with protocol 2 or later";
    if (has_at(start, 0, "\x1f\x8b")) return "it is compressed with gzip; decompress it first";
    if (has_at(start, 0, "lmgg") || has_at(start, 0, "fmgg") || has_at(start, 0, "tjgg"))
        return "it is in one of ggml's formats from before GGUF, which wick does not read";
    if (has_at(start, 0, "\x89HDF")) return "it is an HDF5 file, which wick does not read";
    if (is_all_zero(start)) return "it starts with nothing but zeros, like an incomplete download";
    return NULL;
}

static void refuse_unknown(wk_ctx *c, const wk_input_file *input, const sample *start,
                           const char *expected) {
    enum { SHOWN_BYTES = 24 };
    wk_text shown = wk_quote_bytes((const char *)start->bytes,
                                   start->size < SHOWN_BYTES ? start->size : SHOWN_BYTES);
    if (start->size <= WK_SAFETENSORS_PREFIX)
        wk_refuse(c, input, "it is too short to hold a tensor: all it has is %s", shown.chars);
    else
        wk_refuse(c, input, "it is not %s: it starts with %s", expected, shown.chars);
}

const wk_codec *wk_sniff(wk_ctx *c, const wk_input_file *input, const char *expected) {
    sample start = {.size = input->size < sizeof start.bytes ? input->size : sizeof start.bytes};
    if (!wk_input_read(c, input, 0, start.bytes, start.size)) return NULL;
    if (has_at(&start, 0, WK_NPY_MAGIC)) return &wk_npy_codec;
    if (has_at(&start, 0, "GGUF")) return &wk_gguf_codec;
    if (wk_is_legacy_checkpoint(start.bytes, start.size)) return &wk_checkpoint_codec;
    if (is_safetensors(&start)) return &wk_safetensors_codec;
    if (has_at(&start, 0, WK_ZIP_LOCAL) || has_at(&start, 0, WK_ZIP_END)) return &wk_npz_codec;
    if (is_json_object(&start)) return &wk_shards_codec;

    if (start.size && !wk_input_read(c, input, input->size - 1, &start.last, 1)) return NULL;
    const char *description = start.size ? describe_text(&start) : "it is empty";
    if (!description) description = describe_binary(&start);
    if (description)
        wk_refuse(c, input, "%s", description);
    else if (has_at(&start, WK_SAFETENSORS_PREFIX, "{\""))
        return &wk_safetensors_codec; // with a damaged length, which the reader will name
    else
        refuse_unknown(c, input, &start, expected);
    return NULL;
}
