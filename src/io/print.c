/** A tensor as text, laid out as PyTorch lays it out. */
#include "ops/ops.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <wick/autograd.h>

enum {
    LINE_WIDTH = 80,
    SHOWN_WHOLE = 1000, // elements; a larger tensor shows only the ends of each dimension
    ITEMS_AT_EACH_END = 3,
    MAX_SHOWN = 1 << 16, // beyond it, only one item at each end
    NUMBER_CHARS = 48,
};

static const char PREFIX[] = "tensor(";

/** How all the numbers of one tensor, or all their real or imaginary parts, are written. */
typedef struct {
    double least, greatest; // magnitudes, of those that are finite and not zero
    bool has_fraction, is_scientific;
    int width;
} style;

typedef struct {
    wk_ctx *c;
    const wk_tensor *tensor;
    wk_device device;
    int64_t end_items; // INT64_MAX / 2 to show everything
    style styles[2];
    char *text;
    size_t capacity, length, line_start;
} printer;

static void put(printer *p, const char *text) {
    for (; *text; text++, p->length++) {
        if (p->length + 1 < p->capacity) p->text[p->length] = *text;
        if (*text == '\n') p->line_start = p->length + 1;
    }
}

static void put_times(printer *p, const char *text, int count) {
    while (count-- > 0) put(p, text);
}

static bool is_abridged(const printer *p, int dim) {
    return p->tensor->sizes[dim] > 2 * p->end_items;
}

static int64_t next_shown(const printer *p, int dim, int64_t index) {
    bool skips = is_abridged(p, dim) && index + 1 == p->end_items;
    return skips ? p->tensor->sizes[dim] - p->end_items : index + 1;
}

static wk_number number_at(const printer *p, int64_t place) {
    const wk_tensor *tensor = p->tensor;
    const wk_backend *backend = wk_backend_of(tensor);
    int64_t size = wk_item_size(tensor->dtype);
    double element[2] = {0};
    if (wk_ready(p->c))
        backend->copy_bytes(p->c, backend, WK_TO_HOST, element,
                            wk_tensor_data(tensor) + place * size, (size_t)size);
    return wk_number_load(tensor->dtype, element);
}

static void visit_shown(printer *p, int dim, int64_t place,
                        void (*visit)(style *, wk_number, int)) {
    if (dim == p->tensor->ndim) {
        wk_number number = number_at(p, place);
        for (int part = 0; part <= (number.kind == WK_KIND_COMPLEX); part++)
            visit(&p->styles[part], number, part);
        return;
    }
    for (int64_t i = 0; i < p->tensor->sizes[dim]; i = next_shown(p, dim, i))
        visit_shown(p, dim + 1, place + i * p->tensor->strides[dim], visit);
}

static bool sets_style(wk_number number, int part) {
    return number.kind < WK_KIND_FLOAT ||
           (isfinite(number.as.parts[part]) && number.as.parts[part] != 0);
}

static int spell_real(const style *how, double value, char *text) {
    if (!isfinite(value))
        return snprintf(text, NUMBER_CHARS, "%s",
                        isnan(value) ? "nan"
                        : value < 0  ? "-inf"
                                     : "inf");
    char local[NUMBER_CHARS];
    snprintf(local, sizeof local,
             how->is_scientific  ? "%.4e"
             : how->has_fraction ? "%.4f"
                                 : "%#.0f",
             value);
    // Whatever the locale's decimal mark is, and however many bytes it takes, a point stands for
    // it.
    int length = 0;
    for (const char *next = local; *next; next++) {
        if (strchr("0123456789+-e", *next))
            text[length++] = *next;
        else if (length && text[length - 1] != '.')
            text[length++] = '.';
    }
    text[length] = 0;
    return length;
}

static int spell(const style *how, wk_number number, int part, char *text) {
    if (number.kind >= WK_KIND_FLOAT) return spell_real(how, number.as.parts[part], text);
    if (number.kind == WK_KIND_BOOL)
        return snprintf(text, NUMBER_CHARS, "%s", number.as.integer ? "True" : "False");
    return snprintf(text, NUMBER_CHARS, "%.20s", wk_number_text(&number).chars);
}

static void note_range(style *how, wk_number number, int part) {
    if (number.kind < WK_KIND_FLOAT || !sets_style(number, part)) return;
    double size = fabs(number.as.parts[part]);
    how->least = fmin(how->least, size);
    how->greatest = fmax(how->greatest, size);
    how->has_fraction |= size != ceil(size);
    how->is_scientific =
        how->greatest / how->least > 1000 || how->greatest > 1e8 || how->least < 1e-4;
}

static void note_width(style *how, wk_number number, int part) {
    char text[NUMBER_CHARS];
    int width = sets_style(number, part) ? spell(how, number, part, text) : 0;
    if (width > how->width) how->width = width;
}

static void put_number(printer *p, int64_t place) {
    char text[NUMBER_CHARS];
    wk_number number = number_at(p, place);
    put_times(p, " ", p->styles[0].width - spell(&p->styles[0], number, 0, text));
    put(p, text);
    if (number.kind != WK_KIND_COMPLEX) return;
    spell(&p->styles[1], number, 1, text);
    put(p, text[0] == '-' ? "" : "+");
    put(p, text);
    put(p, "j");
}

static void put_break(printer *p, int newlines, int indent) {
    put(p, ",");
    put_times(p, "\n", newlines);
    put_times(p, " ", newlines ? indent : 1);
}

/** How many line ends come before the item that is shown in this position of a dimension. */
static int newlines_before(const printer *p, int dim, int64_t position) {
    if (dim < p->tensor->ndim - 1) return p->tensor->ndim - 1 - dim;
    int width = p->styles[0].width + 2;
    if (wk_dtype_is_complex(p->tensor->dtype)) width += p->styles[1].width + 1;
    int per_line = (LINE_WIDTH - (int)strlen(PREFIX) - dim) / width;
    return per_line < 2 || position % per_line == 0;
}

static void put_elements(printer *p, int dim, int64_t place) {
    const wk_tensor *tensor = p->tensor;
    if (dim == tensor->ndim) {
        put_number(p, place);
        return;
    }
    int indent = (int)strlen(PREFIX) + dim + 1;
    put(p, "[");
    for (int64_t i = 0, position = 0; i < tensor->sizes[dim];
         i = next_shown(p, dim, i), position++) {
        if (position) put_break(p, newlines_before(p, dim, position), indent);
        if (position == p->end_items && is_abridged(p, dim)) {
            put(p, dim == tensor->ndim - 1 ? " ..." : "...");
            put_break(p, newlines_before(p, dim, ++position), indent);
        }
        put_elements(p, dim + 1, place + i * tensor->strides[dim]);
    }
    put(p, "]");
}

static void put_suffix(printer *p, const char *name, const char *value) {
    // Lines break where PyTorch's do, though "torch" is one letter longer than "wick".
    size_t margin = strstr(name, "wick") ? 5 : 4;
    size_t end = p->length - p->line_start + strlen(name) + strlen(value) + margin;
    put_break(p, end > LINE_WIDTH, (int)strlen(PREFIX));
    put(p, name);
    put(p, value);
}

static int64_t choose_end_items(const wk_tensor *tensor) {
    if (wk_tensor_numel(tensor) <= SHOWN_WHOLE) return INT64_MAX / 2;
    int64_t shown = 1, both_ends = 2 * (int64_t)ITEMS_AT_EACH_END;
    for (int d = 0; d < tensor->ndim; d++)
        shown *= tensor->sizes[d] < both_ends ? tensor->sizes[d] : both_ends;
    return shown <= MAX_SHOWN ? ITEMS_AT_EACH_END : 1;
}

/** The printer's own tensor may be a copy of `given` on the host. */
static void put_tensor(printer *p, const wk_tensor *given) {
    const wk_ctx *c = p->c;
    const wk_tensor *tensor = p->tensor;
    wk_dtype implied = wk_number_default_dtype(c, wk_category_of(tensor->dtype));
    put(p, PREFIX);
    if (wk_tensor_numel(tensor)) {
        visit_shown(p, 0, 0, note_range);
        visit_shown(p, 0, 0, note_width);
        put_elements(p, 0, 0);
    } else {
        put(p, "[]");
        implied = c->default_dtype;
        wk_text sizes = wk_shape_text(tensor);
        sizes.chars[0] = '(';
        sizes.chars[strlen(sizes.chars) - 1] = ')';
        if (tensor->ndim > 1) put_suffix(p, "size=", sizes.chars);
    }
    if (p->device != WK_CPU) {
        put_suffix(p, "device='", wk_device_name(p->device));
        put(p, "'");
    }
    if (tensor->dtype != implied) put_suffix(p, "dtype=wick.", wk_dtype_name(tensor->dtype));
    if (wk_grad_fn_name(given)) {
        put_suffix(p, "grad_fn=<", wk_grad_fn_name(given));
        put(p, ">");
    } else if (wk_requires_grad(given)) {
        put_suffix(p, "requires_grad=", "True");
    }
    put(p, ")");
}

size_t wk_format(wk_ctx *c, wk_tensor *tensor, char *text, size_t capacity) {
    if (!text) capacity = 0;
    if (capacity) text[0] = 0;
    if (!wk_check_tensor(c, tensor, __func__)) return 0;

    // From a GPU, a small tensor is copied whole; of a large one, only the elements shown.
    size_t mark = c->scope_count;
    const wk_tensor *shown = tensor;
    if (!wk_is_on_host(tensor) && wk_tensor_numel(tensor) <= SHOWN_WHOLE)
        shown = wk_op_to(c, tensor, WK_CPU, WK_NO_DTYPE, false, false, WK_PRESERVE_FORMAT);
    const style plain = {.least = INFINITY, .width = 1};
    printer p = {
        c, shown, wk_device_of(tensor), choose_end_items(tensor), {plain, plain}, text, capacity,
        0, 0};
    if (shown) put_tensor(&p, tensor);
    wk_scope_drop(c, mark);
    if (!wk_ready(c)) p.length = 0;
    if (capacity) text[p.length < capacity ? p.length : capacity - 1] = 0;
    return p.length;
}

bool wk_print(wk_ctx *c, wk_tensor *tensor) {
    if (!wk_check_tensor(c, tensor, __func__)) return false;
    size_t size = wk_format(c, tensor, NULL, 0) + 1;
    char *text = wk_ready(c) ? wk_allocate(c, size) : NULL;
    if (!text) return false;
    if (wk_format(c, tensor, text, size) && puts(text) == EOF)
        wk_report_system(c, errno, "cannot write to standard output");
    wk_free(c->allocator, text, size);
    return wk_ready(c);
}
