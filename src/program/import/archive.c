/** Opening a .pt2 archive, and finding one model's members in it. */
#include "io/codec.h"
#include "program/import/archive_parts.h"

#include <string.h>

// A file up to this size is read whole, which takes about a millisecond and holds no descriptor.
enum { MAX_UNMAPPED_BYTES = 8 << 20 };

const char *const wk_pt2_folders[2] = {"weights", "constants"};

static void destroy(wk_object *object) {
    wk_pt2 *archive = (wk_pt2 *)object;
    wk_input_close(&archive->input);
    wk_arena_free(archive->allocator, &archive->arena);
    wk_free(archive->allocator, archive, sizeof *archive);
}

static wk_pt2 *new_archive(wk_ctx *c) {
    wk_pt2 *archive =
        wk_ready(c) && wk_scope_reserve(c, 1) ? wk_allocate(c, sizeof *archive) : NULL;
    if (!archive) return NULL;
    *archive = (wk_pt2){.allocator = c->allocator, .input.descriptor = -1};
    wk_object_init(&archive->object, destroy);
    wk_scope_push(c, &archive->object);
    return archive;
}

static const char A_CHECKPOINT[] = "a checkpoint from torch.save";

static bool refuse_tensors(wk_ctx *c, const wk_input_file *input, const char *what) {
    return wk_refuse(c, input,
                     "it is %s, which holds tensors and no program; in PyTorch, save the model "
                     "with torch.export.save(torch.export.export(model, inputs), 'model.pt2')",
                     what);
}

static bool check_is_zip(wk_ctx *c, const wk_input_file *input) {
    const wk_codec *codec = wk_sniff(c, input, "a .pt2 file");
    if (!codec || codec == &wk_npz_codec) return codec != NULL;
    return refuse_tensors(c, input,
                          codec == &wk_npy_codec           ? "a .npy file"
                          : codec == &wk_safetensors_codec ? "a .safetensors file"
                          : codec == &wk_gguf_codec        ? "a GGUF file"
                          : codec == &wk_checkpoint_codec  ? A_CHECKPOINT
                                                           : "JSON, like a sharded model's index");
}

static bool check_text(wk_ctx *c, const wk_pt2 *archive, const char *name, const char *wanted) {
    size_t size;
    const char *text = wk_torch_zip_read(c, &archive->zip, name, &size);
    return text && (strcmp(text, wanted) == 0 ||
                    wk_refuse(c, &archive->input, "its %s is %s, and wick reads only '%s'", name,
                              wk_quote(text).chars, wanted));
}

static bool check_version(wk_ctx *c, wk_pt2 *archive) {
    size_t size;
    const char *text = wk_torch_zip_read(c, &archive->zip, "archive_version", &size);
    if (!text) return false;
    archive->is_quantized =
        strncmp(text, WK_PT2_QUANTIZED_PREFIX, strlen(WK_PT2_QUANTIZED_PREFIX)) == 0;
    if (!archive->is_quantized) return check_text(c, archive, "archive_version", "0");
    return strcmp(text, WK_PT2_QUANTIZED_VERSION) == 0 ||
           wk_refuse(c, &archive->input,
                     "it is a quantised program of version %s, from a later wick; this one reads "
                     "'" WK_PT2_QUANTIZED_VERSION "'",
                     wk_quote(text).chars);
}

/** NAME, for a member models/NAME.json; otherwise NULL. */
static const char *model_in(wk_ctx *c, wk_pt2 *archive, const char *member) {
    static const char FOLDER[] = "models/";
    if (strncmp(member, FOLDER, strlen(FOLDER)) != 0) return NULL;
    const char *name = member + strlen(FOLDER), *dot = strrchr(name, '.');
    if (!dot || strcmp(dot, ".json") != 0 || !strncmp(name, "._", 2)) return NULL;
    return wk_arena_format(c, &archive->arena, "%.*s", (int)(dot - name), name);
}

static bool refuse_without_graph(wk_ctx *c, const wk_pt2 *archive) {
    for (size_t i = 0; i < archive->zip.count; i++)
        if (strstr(wk_torch_zip_name(&archive->zip, i), "data/aotinductor/"))
            return wk_refuse(c, &archive->input,
                             "it holds only code that AOTInductor compiled, and no graph; save the "
                             "exported program with torch.export.save instead");
    return wk_refuse(c, &archive->input, "it is a .pt2 archive with no model in it");
}

static bool choose_model(wk_ctx *c, wk_pt2 *archive, const char *wanted) {
    enum { MAX_LISTED = 8 };
    const char *names = "", *last = NULL;
    size_t count = 0;
    for (size_t i = 0; i < archive->zip.count; i++) {
        const char *name = model_in(c, archive, wk_torch_zip_name(&archive->zip, i));
        if (!name) continue;
        last = name;
        if (strcmp(name, wanted ? wanted : "model") == 0) archive->model = name;
        if (count++ <= MAX_LISTED)
            names = wk_arena_format(c, &archive->arena, "%s%s%s", names, count > 1 ? ", " : "",
                                    count > MAX_LISTED ? "..." : wk_quote(name).chars);
    }
    if (!wanted && count == 1) archive->model = last;
    if (!wk_ready(c) || archive->model) return wk_ready(c);
    if (!count) return refuse_without_graph(c, archive);
    const char *path = archive->input.quoted_path.chars;
    if (!wanted)
        return wk_fail(c, WK_ENAME, "%s holds several models, so a name is needed: %s", path,
                       names);
    return wk_fail(c, WK_ENAME, "%s has no model named %s; it has %s", path, wk_quote(wanted).chars,
                   names);
}

static void name_members(wk_ctx *c, wk_pt2 *archive) {
    wk_arena *arena = &archive->arena;
    const char *model = archive->model;
    archive->graph = wk_arena_format(c, arena, "models/%s.json", model);
    archive->samples = wk_arena_format(c, arena, "data/sample_inputs/%s.pt", model);
    for (int i = 0; i < 2; i++) {
        const char *folder = wk_pt2_folders[i];
        const char *pickled = wk_arena_format(c, arena, "data/%s/%s.pt", folder, model); // 2.8's
        archive->weights[i] =
            pickled && wk_torch_zip_has(&archive->zip, pickled)
                ? pickled
                : wk_arena_format(c, arena, "data/%s/%s_%s_config.json", folder, model, folder);
    }
}

static void name_flat_members(wk_ctx *c, wk_pt2 *archive, const char *wanted) {
    if (wanted && strcmp(wanted, "model") != 0)
        wk_report(c, WK_ENAME, "%s has no model named %s; it has 'model'",
                  archive->input.quoted_path.chars, wk_quote(wanted).chars);
    archive->model = "model";
    archive->graph = "serialized_exported_program.json";
    archive->samples = "serialized_example_inputs.pt";
    archive->weights[0] = "serialized_state_dict.pt";
    archive->weights[1] = "serialized_constants.pt";
}

static void read_directory(wk_ctx *c, wk_pt2 *archive, const char *model) {
    const wk_input_file *input = &archive->input;
    if (!wk_torch_zip_open(c, &archive->arena, input, &archive->zip)) return;
    switch (archive->zip.kind) {
    case WK_ZIP_OTHER:
        wk_refuse(c, input, "it is a zip archive, but not one that torch.export.save wrote");
        break;
    case WK_ZIP_CHECKPOINT: refuse_tensors(c, input, A_CHECKPOINT); break;
    case WK_ZIP_TORCHSCRIPT: wk_refuse(c, input, "%s", wk_is_torchscript); break;
    case WK_ZIP_FLAT_PROGRAM: name_flat_members(c, archive, model); break;
    case WK_ZIP_PROGRAM:
        if (choose_model(c, archive, model) && check_text(c, archive, "archive_format", "pt2") &&
            check_version(c, archive))
            name_members(c, archive);
    }
}

wk_pt2 *wk_pt2_open(wk_ctx *c, const char *path, const char *model, bool copies) {
    if (!wk_ready(c)) return NULL;
    const size_t mark = c->scope_count;
    wk_pt2 *archive = new_archive(c);
    if (!archive) return NULL;
    wk_input_file *input = &archive->input;
    if (wk_input_open(c, input, path) && check_is_zip(c, input) &&
        wk_input_make_writable(c, input, copies || input->size <= MAX_UNMAPPED_BYTES))
        read_directory(c, archive, model);
    return wk_scope_drop_but(c, mark, wk_ready(c) ? archive : NULL);
}

wk_pt2 *wk_pt2_open_memory(wk_ctx *c, const void *data, size_t size, const char *model) {
    if (!wk_ready(c)) return NULL;
    const size_t mark = c->scope_count;
    wk_pt2 *archive = new_archive(c);
    if (!archive) return NULL;
    archive->input = wk_input_of_memory(data, size);
    if (check_is_zip(c, &archive->input) && wk_input_make_writable(c, &archive->input, true))
        read_directory(c, archive, model);
    return wk_scope_drop_but(c, mark, wk_ready(c) ? archive : NULL);
}

const wk_input_file *wk_pt2_input(const wk_pt2 *archive) { return &archive->input; }

bool wk_pt2_is_quantized(const wk_pt2 *archive) { return archive->is_quantized; }

bool wk_pt2_check_unchanged(wk_ctx *c, const wk_pt2 *archive) {
    return wk_input_check_unchanged(c, &archive->input);
}

char *wk_pt2_graph_text(wk_ctx *c, const wk_pt2 *archive, size_t *size) {
    return wk_torch_zip_read(c, &archive->zip, archive->graph, size);
}
