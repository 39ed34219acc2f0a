/** Checking where a header puts its tensors against the file. */
#include "io/file.h"

#include <stdlib.h>

static int compare_offsets(const void *a, const void *b) {
    uint64_t first = (*(const wk_entry *const *)a)->offset;
    uint64_t second = (*(const wk_entry *const *)b)->offset;
    return (first > second) - (first < second);
}

/** This detects a damaged download, and keeps overlapping tensors from multiplying a file's size.
 *  `sorted` has room for each entry. */
static bool check_coverage(wk_ctx *c, const wk_file *file, uint64_t data_start, bool allows_gaps,
                           const wk_entry **sorted) {
    const wk_input_file *input = &file->input;
    size_t count = 0;
    for (size_t i = 0; i < wk_entry_count(file); i++)
        if (wk_entries(file)[i].size > 0) sorted[count++] = &wk_entries(file)[i];
    qsort(sorted, count, sizeof *sorted, compare_offsets);

    uint64_t covered = 0;
    for (size_t i = 0; i < count; i++) {
        if (sorted[i]->offset < covered)
            return wk_refuse(c, input, "tensors %s and %s overlap",
                             wk_quote(sorted[i - 1]->name).chars, wk_quote(sorted[i]->name).chars);
        if (sorted[i]->offset > covered && !allows_gaps)
            return wk_refuse(c, input,
                             "the data_offsets leave a gap of %" PRIu64 " bytes before tensor %s",
                             sorted[i]->offset - covered, wk_quote(sorted[i]->name).chars);
        covered = sorted[i]->offset + sorted[i]->size;
    }
    if (!wk_input_holds(c, input, "data", data_start, covered)) return false;
    uint64_t extra = input->size - data_start - covered;
    return extra == 0 || allows_gaps ||
           wk_refuse(c, input, "%" PRIu64 " stray bytes follow its data", extra);
}

bool wk_place_entries(wk_ctx *c, wk_file *file, uint64_t data_start, bool allows_gaps) {
    size_t size = (wk_entry_count(file) + 1) * sizeof(wk_entry *);
    const wk_entry **sorted = wk_allocate(c, size);
    if (!sorted) return false;
    bool is_covered = check_coverage(c, file, data_start, allows_gaps, sorted);
    wk_free(c->allocator, sorted, size);
    if (!is_covered) return false;

    // An empty tensor's offsets mean nothing, and writers differ on them.
    for (size_t i = 0; i < wk_entry_count(file); i++) {
        wk_entry *entry = &wk_entries(file)[i];
        entry->offset = data_start + (entry->size > 0 ? entry->offset : 0);
    }
    return true;
}
