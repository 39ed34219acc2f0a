#include "quantize/report.h"

#include "terminal.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_NAME_COLUMNS = 80 };

static size_t name_columns(const wk_tensor_plan *plans, size_t count) {
    size_t width = strlen("name");
    for (size_t i = 0; i < count; i++) {
        size_t needed = wk_show(NULL, plans[i].name, SIZE_MAX);
        if (plans[i].bits && needed > width && needed <= MAX_NAME_COLUMNS) width = needed;
    }
    return width;
}

static size_t count_calibrated(const wk_tensor_plan *plans, size_t count) {
    size_t found = 0;
    for (size_t i = 0; i < count; i++) found += plans[i].gram_name != NULL;
    return found;
}

static void print_matrices(const wk_tensor_plan *plans, size_t count) {
    const bool has_outputs = count_calibrated(plans, count);
    size_t width = name_columns(plans, count);
    printf("%-*s  %16s  %4s  %12s  %12s  %6s%s\n", (int)width, "name", "shape", "bits",
           "bytes before", "bytes after", "error", has_outputs ? "  in outputs" : "");
    for (size_t i = 0; i < count; i++) {
        const wk_tensor_plan *plan = &plans[i];
        if (!plan->bits) continue;
        char shape[48];
        const int64_t *sizes = plan->sizes;
        snprintf(shape, sizeof shape, "[%" PRId64 ", %" PRId64 "]", sizes[plan->is_transposed],
                 sizes[!plan->is_transposed]);
        size_t used = wk_show(stdout, plan->name, SIZE_MAX);
        printf("%*s  %16s  %4" PRId64 "  %12" PRIu64 "  %12" PRIu64 "  %6.4f",
               used < width ? (int)(width - used) : 0, "", shape, plan->bits, plan->former_bytes,
               plan->bytes, plan->error);
        if (plan->gram_name)
            printf("  %10.4f", plan->output_error);
        else if (has_outputs)
            printf("  %10s", "-");
        puts(plan->is_transposed ? "  transposed" : "");
    }
}

/** Returns the number of tensors with the role. Biases and norms are counted, but not listed. */
static size_t print_role(const wk_tensor_plan *plans, size_t count, wk_role role) {
    size_t found = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        found += plans[i].role == role;
        bytes += plans[i].role == role ? plans[i].bytes : 0;
    }
    if (!found) return 0;

    printf("\n%s (%s): %zu tensor%s, %" PRIu64 " bytes\n",
           wk_is_table(role) ? "taken for tables" : "left alone", wk_explain_role(role), found,
           found == 1 ? "" : "s", bytes);
    for (size_t i = 0; i < count && role != WK_VECTOR; i++) {
        if (plans[i].role != role) continue;
        fputs("  ", stdout);
        wk_show(stdout, plans[i].name, SIZE_MAX);
        fputc('\n', stdout);
    }
    return found;
}

void wk_print_quantize_report(const wk_tensor_plan *plans, size_t count) {
    size_t tables = 0, left_alone = 0;
    print_matrices(plans, count);
    wk_role role = WK_LAYER + 1;
    for (; wk_is_table(role); role++) tables += print_role(plans, count, role);
    if (!tables) puts("\ntaken for tables: none");
    for (; role < WK_ROLE_COUNT; role++) left_alone += print_role(plans, count, role);

    uint64_t before = 0, after = 0;
    for (size_t i = 0; i < count; i++) {
        before += plans[i].former_bytes;
        after += plans[i].bytes;
    }
    printf("\nquantised %zu of %zu tensors: %" PRIu64 " bytes became %" PRIu64 "\n",
           count - left_alone, count, before, after);

    const size_t calibrated = count_calibrated(plans, count);
    double errors = 0;
    for (size_t i = 0; i < count; i++) errors += plans[i].output_error;
    if (calibrated)
        printf("calibrated %zu of them: their outputs for the calibration's own inputs diverge by "
               "%.4f on average\n",
               calibrated, errors / (double)calibrated);
}
