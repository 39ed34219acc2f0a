#include "calibrate.h"

#include "commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/** Each matrix is added to once, though layers may share it. */
static void add_earlier(wk_ctx *c, const char *path, const char *const *names,
                        wk_tensor *const *grams, int64_t *rows, size_t count) {
    const wk_file *earlier = wk_open(c, path);
    const size_t mark = wk_mark(c);
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (grams[first] != grams[i]) first++;
        if (!grams[i] || first < i) continue;
        wk_tensor *gram = wk_has_gram(earlier, names[i]) ? wk_get_gram(c, earlier, names[i]) : NULL;
        const int64_t more = wk_gram_rows(earlier, names[i]);
        rows[i] += more < INT64_MAX - rows[i] ? more : 0;
        if (gram && wk_numel(gram) == wk_numel(grams[i]))
            wk_add_(c, grams[i], wk_to(c, gram, WK_DEVICE(wk_device_of(grams[i]))));
        else
            wk_complain(c, WK_EVALUE, "'%.300s' is the calibration of another program", path);
        wk_unwind(c, mark, WK_KEEP_NONE);
    }
}

bool wk_calibrate_to_file(wk_ctx *c, const wk_program *program, wk_tensor *const *inputs,
                          const char *path, bool appends) {
    const size_t count = wk_program_weight_count(program);
    const char **names = calloc(count + 1, sizeof *names);
    wk_tensor **grams = calloc(count + 1, sizeof(wk_tensor *));
    int64_t *rows = calloc(count + 1, sizeof *rows);
    struct stat earlier;
    if (!count) {
        wk_complain(c, WK_EVALUE, "the program has no weights");
    } else if (!names || !grams || !rows) {
        wk_raise(c, WK_ENOMEM, "out of memory for the list of weights");
    } else if (wk_calibrate_program(c, program, inputs, wk_program_input_count(program), grams,
                                    rows, count)) {
        for (size_t i = 0; i < count; i++) names[i] = wk_program_weight(program, i)->name;
        if (appends && stat(path, &earlier) == 0 && earlier.st_size)
            add_earlier(c, path, names, grams, rows, count);
        size_t layers = 0;
        for (size_t i = 0; i < count; i++) layers += grams[i] != NULL;
        if (wk_save_calibration(c, path, names, grams, rows, count))
            printf("saved the statistics of %zu layer%s\n", layers, layers == 1 ? "" : "s");
    }
    free(names);
    free(grams);
    free(rows);
    return !wk_status(c);
}
