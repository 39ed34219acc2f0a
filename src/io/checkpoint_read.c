/** Finding a checkpoint's pickle and storages, in either format. */
#include "io/checkpoint.h"
#include "io/torch_zip.h"

#include <string.h>

bool wk_is_legacy_checkpoint(const unsigned char *start, size_t size) {
    static const char MAGIC[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"; // an integer
    enum { PROTOCOL_BYTES = 2, FRAME_BYTES = 9, FIRST_WITH_FRAMES = 4 };
    if (size < PROTOCOL_BYTES || start[0] != 0x80) return false;
    const size_t at = PROTOCOL_BYTES + (start[1] >= FIRST_WITH_FRAMES ? FRAME_BYTES : 0);
    return size >= at + strlen(MAGIC) && memcmp(start + at, MAGIC, strlen(MAGIC)) == 0;
}

static bool refuse_size(wk_ctx *c, const wk_input_file *input, const wk_payload *payload,
                        uint64_t found) {
    return wk_refuse(c, input, "its storage %s has %" PRIu64 " bytes, where %" PRIu64 " belong",
                     wk_quote(payload->name).chars, found, payload->member.size);
}

static const wk_state *read_zip(wk_ctx *c, wk_arena *arena, const wk_torch_zip *zip) {
    size_t size;
    const char *text = wk_torch_zip_read(c, zip, "data.pkl", &size);
    if (!text) return NULL;
    wk_input_file pickle = wk_input_of_memory(text, size);
    pickle.quoted_path = zip->input->quoted_path;
    wk_pickle_reader reader = {&pickle, arena, .is_big_endian = zip->is_big_endian};
    const wk_state *root = wk_unpickle(c, &reader);

    for (wk_pickled_storage *each = reader.storages; each && wk_ready(c); each = each->next) {
        wk_payload *payload = &each->payload;
        wk_zip_member member;
        payload->name = wk_arena_format(c, arena, "data/%s", payload->name);
        if (!wk_torch_zip_locate(c, zip, payload->name, &member)) break;
        if (member.size < payload->member.size) refuse_size(c, zip->input, payload, member.size);
        payload->member = member;
        payload->input = zip->input;
    }
    return root;
}

/** Each storage is a count of elements and then the elements, always little-endian. */
static bool locate_next(wk_ctx *c, wk_pickle_reader *reader, const wk_state *name) {
    const wk_input_file *input = reader->input;
    wk_pickled_storage *storage =
        name->type == WK_STATE_TEXT ? wk_pickled_storage_named(reader, name->bytes) : NULL;
    if (!storage || storage->payload.input)
        return wk_refuse(c, input, "its list of storages is damaged");
    wk_payload *payload = &storage->payload;
    uint64_t count;
    if (!wk_input_holds(c, input, "data", reader->position, sizeof count + payload->member.size) ||
        !wk_input_read(c, input, reader->position, &count, sizeof count))
        return false;
    if (count != payload->member.size / (uint64_t)storage->item_size)
        return refuse_size(c, input, payload, count * (uint64_t)storage->item_size);
    payload->input = input;
    payload->member.start = reader->position + sizeof count;
    reader->position = payload->member.start + payload->member.size;
    return true;
}

/** Five pickles come first: a magic number, a version, facts about the system that wrote it, the
 *  state, and the names of the storages in their order. */
static const wk_state *read_legacy(wk_ctx *c, wk_arena *arena, const wk_input_file *input) {
    enum { VERSION = 1001 };
    wk_pickle_reader reader = {.input = input, .arena = arena};
    wk_unpickle(c, &reader);
    const wk_state *version = wk_unpickle(c, &reader);
    if (version && version->value.as.integer != VERSION)
        wk_refuse(c, input, "it is a checkpoint of an unknown version");
    wk_unpickle(c, &reader);
    const wk_state *root = wk_unpickle(c, &reader), *names = wk_unpickle(c, &reader);
    for (size_t i = 0; names && names->type == WK_STATE_LIST && i < names->count; i++)
        if (!locate_next(c, &reader, names->items[i])) return NULL;
    for (const wk_pickled_storage *each = reader.storages; each && wk_ready(c); each = each->next)
        if (!each->payload.input)
            wk_refuse(c, input, "it lacks the storage %s", wk_quote(each->payload.name).chars);
    return root;
}

const wk_state *wk_read_checkpoint(wk_ctx *c, wk_arena *arena, const wk_input_file *input) {
    unsigned char start[32];
    const size_t size = input->size < sizeof start ? input->size : sizeof start;
    if (!wk_ready(c) || !wk_input_read(c, input, 0, start, size)) return NULL;

    const size_t mark = c->scope_count;
    const wk_state *root = NULL;
    wk_arena directory = {0};
    wk_torch_zip zip;
    if (wk_is_legacy_checkpoint(start, size))
        root = read_legacy(c, arena, input);
    else if (wk_torch_zip_open(c, &directory, input, &zip))
        root = read_zip(c, arena, &zip);
    wk_arena_free(c->allocator, &directory);
    wk_scope_drop(c, mark);
    return wk_ready(c) ? root : NULL;
}
