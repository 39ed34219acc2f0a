/** Dividing attention into tasks: a block of one head's queries each. */
#include "cpu/primitives.h"

#include "cpu/attention/kernels.h"
#include "cpu/tasks.h"
#include "tensor/primitives/attention.h"

#include <stdatomic.h>

enum { QUERY, KEY, VALUE, OUT, MASK, OPERANDS };

// More than any memory holds, and little enough that sizes of scratch memory cannot overflow.
#define MAX_FEATURES (INT64_C(1) << 48)

/** Along dimension d, head i of the output has this operand's head i / sharers[d]. */
typedef struct {
    wk_matrix first;
    int64_t strides[WK_MAX_DIMS], sharers[WK_MAX_DIMS];
} operand;

typedef struct {
    wk_attention_job job;
    const wk_attention_method *method;
    int ndim; // of the heads
    int64_t sizes[WK_MAX_DIMS], blocks;
    operand operands[OPERANDS];
    atomic_bool has_nan;
} call;

static operand operand_of(const wk_tensor *tensor, const wk_tensor *out) {
    operand made = {0};
    for (int d = 0; d < out->ndim; d++) {
        int own = tensor ? d - (out->ndim - tensor->ndim) : -1;
        bool is_repeated = own < 0 || tensor->sizes[own] == 1;
        made.strides[d] = is_repeated ? 0 : tensor->strides[own];
        made.sharers[d] = is_repeated ? out->sizes[d] : out->sizes[d] / tensor->sizes[own];
    }
    if (tensor)
        made.first = (wk_matrix){wk_tensor_data(tensor), tensor->dtype, made.strides[out->ndim - 2],
                                 made.strides[out->ndim - 1]};
    return made;
}

/** Where each head has one query, those that share keys and values become one head with several, so
 *  that the keys and values are read once. */
static void merge_sharers(call *k) {
    const int d = k->ndim - 1;
    if (d < 0 || k->job.queries > 1 || k->job.is_causal) return;
    const int64_t sharers = k->operands[KEY].sharers[d];
    if (sharers != k->operands[VALUE].sharers[d]) return;
    k->job.queries = sharers;
    k->sizes[d] /= sharers;
    for (int i = 0; i < OPERANDS; i++) {
        operand *o = &k->operands[i];
        o->sharers[d] = 1;
        if (i == KEY || i == VALUE) continue;
        o->first.row_stride = o->strides[d];
        o->strides[d] *= sharers;
    }
}

static wk_head head_at(const call *k, int64_t number) {
    wk_matrix found[OPERANDS];
    for (int i = 0; i < OPERANDS; i++) found[i] = k->operands[i].first;
    for (int d = k->ndim - 1; d >= 0 && number; number /= k->sizes[d--])
        for (int i = 0; i < OPERANDS; i++) {
            const operand *o = &k->operands[i];
            int64_t offset = number % k->sizes[d] / o->sharers[d] * o->strides[d];
            if (offset)
                found[i].data = (char *)found[i].data + offset * wk_item_size(o->first.dtype);
        }
    return (wk_head){found[QUERY], found[KEY], found[VALUE], found[MASK], found[OUT]};
}

static void attend_block(void *context, int64_t task, void *scratch) {
    call *k = context;
    const wk_head head = head_at(k, task / k->blocks);
    // Causal blocks grow longer, and the threads finish more evenly on short ones.
    const int64_t block = k->blocks - 1 - task % k->blocks;
    if (k->method->attend(&k->job, &head, block * k->method->queries, scratch))
        atomic_store_explicit(&k->has_nan, true, memory_order_relaxed);
}

static bool attend(wk_ctx *c, wk_tensor *out, const wk_attention *a, bool *has_nan) {
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const wk_tensor *tensors[] = {a->query, a->key, a->value, out, a->mask};
    call k = {.job = {.products = &kernels->matmul->of[out->dtype],
                      .stored_products = &kernels->matmul->of[a->query->dtype],
                      .queries = out->sizes[out->ndim - 2],
                      .keys = a->key->sizes[a->key->ndim - 2],
                      .features = a->key->sizes[a->key->ndim - 1],
                      .value_features = out->sizes[out->ndim - 1],
                      .scale = a->scale,
                      .is_causal = a->is_causal},
              .ndim = out->ndim - 2};
    wk_attention_job *job = &k.job;
    if (job->features > MAX_FEATURES)
        return wk_fail(c, WK_ENOMEM, "out of memory: cannot hold %" PRId64 " features",
                       job->features);
    wk_storage *storages[OPERANDS];
    for (int d = 0; d < k.ndim; d++) k.sizes[d] = out->sizes[d];
    for (int i = 0; i < OPERANDS; i++) {
        k.operands[i] = operand_of(tensors[i], out);
        storages[i] = tensors[i] ? tensors[i]->storage : NULL;
    }
    merge_sharers(&k);

    k.method = &kernels->attention->few[out->dtype];
    if (job->queries > k.method->queries) k.method = &kernels->attention->many[out->dtype];
    k.blocks = wk_divide_up(job->queries, k.method->queries);
    const wk_head first = head_at(&k, 0);
    const int64_t heads = wk_product(k.sizes, k.ndim);
    const double products = (double)heads * (double)(job->queries + 4) * (double)job->keys *
                            (double)(job->features + job->value_features + 16);
    const wk_tasks tasks = {heads * k.blocks, products * WK_NANOSECONDS_FOR_COST_1 / 3,
                            k.method->prepare(job, &first), attend_block};
    if (!wk_cpu_run_tasks(c, &tasks, 1, &k, storages, a->mask ? OPERANDS : MASK)) return false;
    if (k.has_nan) *has_nan = true;
    return true;
}

const struct wk_attention_primitives wk_cpu_attention = {attend};
