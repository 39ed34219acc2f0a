/** PyTorch's zip archives: checkpoints and programs. Their members lie under one folder of any
 *  name, and are found by their names within it. */
#pragma once

#include "base/name_map.h"
#include "io/zip.h"

enum { WK_TORCH_TEXT_LIMIT = 1 << 30 }; // bytes, of a member that is read whole

/** An archive with the marks of several kinds is of the last. */
typedef enum {
    WK_ZIP_OTHER,
    WK_ZIP_CHECKPOINT,
    WK_ZIP_TORCHSCRIPT,
    WK_ZIP_FLAT_PROGRAM, // from PyTorch 2.7 and before
    WK_ZIP_PROGRAM,
} wk_zip_kind;

typedef struct {
    const wk_input_file *input;
    wk_zip_kind kind;
    bool is_big_endian;
    wk_zip_record *records; // those in the folder
    size_t count, folder_length;
    wk_name_map numbers; // of the records, by their names within the folder
} wk_torch_zip;

/** The reason for refusing TorchScript. */
extern const char wk_is_torchscript[];

wk_zip_kind wk_zip_kind_of(wk_ctx *c, const wk_input_file *input);

/** Reads the directory into the arena. An archive of WK_ZIP_OTHER is given no records. */
bool wk_torch_zip_open(wk_ctx *c, wk_arena *arena, const wk_input_file *input, wk_torch_zip *zip);

WK_INLINE const char *wk_torch_zip_name(const wk_torch_zip *zip, size_t index) {
    return zip->records[index].name + zip->folder_length;
}

WK_INLINE bool wk_torch_zip_has(const wk_torch_zip *zip, const char *name) {
    return wk_name_map_find(&zip->numbers, name) >= 0;
}

/** Finds a member's data, or fails. */
bool wk_torch_zip_locate(wk_ctx *c, const wk_torch_zip *zip, const char *name,
                         wk_zip_member *member);

/** A member's checked contents, with a zero after them, in scratch memory. */
char *wk_torch_zip_read(wk_ctx *c, const wk_torch_zip *zip, const char *name, size_t *size);

/** Opens a member that is a file itself, in place unless it is compressed. The result lasts until
 *  the scope is dropped. */
const wk_input_file *wk_torch_zip_open_nested(wk_ctx *c, const wk_torch_zip *zip, const char *name);
