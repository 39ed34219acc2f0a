/** Choosing which of a program's weights to quantise, and saving it with those. */
#include "base/file_io.h"
#include "program/import/importer.h"
#include "program/import/matrices.h"
#include "quant/quant.h"

#include <stdio.h>
#include <string.h>
#include <wick/calibration.h>

enum { MIN_SIZE = 32, TABLE_BITS = 8, DEFAULT_GROUP_SIZE = 32 };

static bool check_not_quantized(wk_ctx *c, const wk_program *program, const char *caller) {
    return wk_check_program(c, program, caller) && wk_check_operators(c, program->definition) &&
           (!program->definition->is_quantized ||
            wk_fail(c, WK_EVALUE, "the program is quantised already"));
}

static bool check_count(wk_ctx *c, const wk_program *program, const void *items, size_t count,
                        const char *caller) {
    if (count && !items) return wk_fail(c, WK_ETYPE, "%s: the list is NULL", caller);
    return count == program->definition->weight_count ||
           wk_fail(c, WK_EARGUMENT, "%s: the list has %zu items, and the program %zu weights",
                   caller, count, program->definition->weight_count);
}

static wk_matrix_kind kind_of(const wk_value_info *weight, unsigned uses) {
    if (!wk_dtype_is_float(weight->dtype) || weight->ndim != 2 || weight->sizes[0] < MIN_SIZE ||
        weight->sizes[1] < MIN_SIZE || !uses || !wk_serves_uses(uses, uses & WK_AS_TRANSPOSED))
        return WK_MATRIX_NONE;
    if (uses == WK_BY_POSITION) return WK_MATRIX_POSITIONS;
    return uses & WK_AS_TABLE ? WK_MATRIX_EMBEDDING : WK_MATRIX_LAYER;
}

static void find_output_layers(const wk_definition *d, wk_program_matrix *matrices) {
    const int64_t *tokens = NULL;
    for (size_t i = 0; i < d->weight_count; i++) {
        const int64_t *sizes = d->weights[i].sizes;
        if (matrices[i].kind == WK_MATRIX_EMBEDDING && sizes[0] > sizes[1] &&
            (!tokens || sizes[0] > tokens[0]))
            tokens = sizes;
    }
    for (size_t i = 0; tokens && i < d->weight_count; i++) {
        const int64_t *sizes = d->weights[i].sizes;
        const bool is_transposed = matrices[i].is_transposed;
        if (matrices[i].kind == WK_MATRIX_LAYER && sizes[is_transposed] == tokens[0] &&
            sizes[!is_transposed] == tokens[1])
            matrices[i].kind = WK_MATRIX_OUTPUT_LAYER;
    }
}

bool wk_find_program_matrices(wk_ctx *c, const wk_program *program, wk_program_matrix *matrices,
                              size_t count) {
    static const char CALLER[] = "find_program_matrices";
    if (!check_not_quantized(c, program, CALLER) ||
        !check_count(c, program, matrices, count, CALLER))
        return false;
    const wk_definition *d = program->definition;
    const size_t mark = c->scope_count;
    wk_matrix_uses found;
    if (wk_find_matrix_uses(c, d->graph, wk_current_weights(c, program), &found)) {
        for (size_t i = 0; i < count; i++)
            matrices[i] = (wk_program_matrix){kind_of(&d->weights[i], found.uses[i]),
                                              found.uses[i] == WK_AS_TRANSPOSED, found.firsts[i]};
        find_output_layers(d, matrices);
    }
    wk_scope_drop(c, mark);
    return wk_ready(c);
}

static void name_the_weight(wk_ctx *c, const char *name) {
    const size_t used = strlen(c->message);
    snprintf(c->message + used, sizeof c->message - used, " (in weight %s)", wk_quote(name).chars);
}

static void save(wk_ctx *c, const char *path, const wk_program *program,
                 wk_quantized *const *matrices) {
    const wk_definition *d = program->definition;
    const wk_list *weights = wk_current_weights(c, program);
    wk_pt2_weight *stored = weights ? wk_scratch(c, weights->count * sizeof *stored) : NULL;
    wk_matrix_uses found;
    if (!stored || !wk_find_matrix_uses(c, d->graph, weights, &found)) return;
    for (size_t i = 0; i < weights->count; i++) {
        const wk_quantized *matrix = matrices[found.firsts[i]];
        if (matrices[i] && matrices[i] != matrix)
            wk_report(c, WK_EARGUMENT, "it is tied to %s, and must have the same matrix or NULL",
                      wk_quote(d->weights[found.firsts[i]].name).chars);
        if (!wk_ready(c) ||
            (matrix && !wk_check_stand_in(c, &d->weights[i], found.uses[i], matrix))) {
            name_the_weight(c, d->weights[i].name);
            return;
        }
        stored[i] = wk_stored_weight(&d->weights[i], matrix ? matrix->image : weights->items[i]);
        stored[i].requires_grad &= !matrix;
        stored[i].is_image = matrix != NULL;
    }
    if (wk_pt2_check_unchanged(c, d->archive))
        wk_pt2_write(c, d->archive, stored, weights->count, path);
}

bool(wk_save_quantized_program)(wk_ctx *c, const char *path, const wk_program *program,
                                wk_quantized *const *matrices, size_t count,
                                const wk_arg *keywords) {
    static const char CALLER[] = "save_quantized_program";
    if (!check_not_quantized(c, program, CALLER) || !wk_check_no_keywords(c, keywords, CALLER) ||
        !check_count(c, program, matrices, count, CALLER))
        return false;
    if (!path) return wk_fail(c, WK_ETYPE, "%s: the path is NULL", CALLER);
    const size_t mark = c->scope_count;
    save(c, path, program, matrices);
    wk_scope_drop(c, mark);
    return wk_ready(c);
}

/** Any of a tied weight's names will do. NULL if the statistics have none of them. */
static const char *name_in_statistics(const wk_definition *d, const wk_program_matrix *found,
                                      size_t first, const wk_file *statistics) {
    for (size_t i = first; statistics && i < d->weight_count; i++)
        if (found[i].first_tied == first && wk_has_gram(statistics, d->weights[i].name))
            return d->weights[i].name;
    return NULL;
}

static void quantize(wk_ctx *c, const char *path, const wk_program *program, int64_t bits,
                     int64_t group_size, const char *rule, const wk_file *statistics) {
    const size_t count = program->definition->weight_count;
    const wk_list *weights = wk_current_weights(c, program);
    wk_program_matrix *found = wk_scratch(c, count * sizeof *found);
    wk_quantized **matrices = wk_scratch(c, count * sizeof(wk_quantized *));
    if (!wk_find_program_matrices(c, program, found, count)) return;
    bool uses_statistics = false;
    for (size_t i = 0; i < count; i++) {
        matrices[i] = NULL;
        if (!found[i].kind || found[i].kind == WK_MATRIX_POSITIONS || found[i].first_tied != i)
            continue;
        const char *name = program->definition->weights[i].name;
        const size_t mark = c->scope_count;
        const char *gram_name = name_in_statistics(program->definition, found, i, statistics);
        wk_tensor *gram = gram_name ? wk_get_gram(c, statistics, gram_name) : NULL;
        uses_statistics |= gram != NULL;
        const int64_t table_bits = gram ? wk_imin(bits + 2, TABLE_BITS) : TABLE_BITS;
        matrices[i] = wk_scope_drop_but(
            c, mark,
            wk_quantize(c, weights->items[i], found[i].kind == WK_MATRIX_LAYER ? bits : table_bits,
                        WK_GROUP_SIZE(group_size), WK_RULE(rule), WK_GRAM(gram),
                        WK_GRAM_ROWS(wk_gram_rows(statistics, gram_name)),
                        WK_TRANSPOSED_IF(found[i].is_transposed)));
        if (matrices[i]) continue;
        name_the_weight(c, name);
        return;
    }
    if (statistics && !uses_statistics)
        wk_report(c, WK_ENAME, "the calibration is for none of the program's layers");
    wk_save_quantized_program(c, path, program, matrices, count);
}

bool(wk_quantize_program)(wk_ctx *c, const char *path, const wk_program *program, int64_t bits,
                          const wk_arg *keywords) {
    static const char CALLER[] = "quantize_program";
    if (!check_not_quantized(c, program, CALLER)) return false;
    if (!path) return wk_fail(c, WK_ETYPE, "%s: the path is NULL", CALLER);
    int64_t group_size = DEFAULT_GROUP_SIZE;
    const char *rule = "rotated", *calibration = NULL;
    for (const wk_arg *k = keywords; k && k->key; k++) {
        if (k->key == WK_KEY_GROUP_SIZE && k->kind == WK_KIND_INT)
            group_size = k->as.integer;
        else if (k->key == WK_KEY_RULE && k->kind == WK_KIND_TEXT && k->as.text)
            rule = k->as.text;
        else if (k->key == WK_KEY_CALIBRATION && k->kind == WK_KIND_TEXT)
            calibration = k->as.text;
        else
            return wk_fail(c, WK_ETYPE,
                           "%s: takes no keywords but a group size, a rule and a calibration",
                           CALLER);
    }
    if (calibration && wk_name_one_file(path, calibration))
        return wk_fail(c, WK_EVALUE, "the output %s is the calibration", wk_quote(path).chars);
    if (!wk_check_quantized_meta(c, bits, group_size, WK_FLOAT32)) return false;
    const size_t mark = c->scope_count;
    quantize(c, path, program, bits, group_size, rule,
             calibration ? wk_open(c, calibration) : NULL);
    wk_scope_drop(c, mark);
    return wk_ready(c);
}
