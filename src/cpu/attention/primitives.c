/** Dividing attention into work items: a block of one head's queries each, or a part of its keys.
 */
#include "cpu/primitives.h"

#include "cpu/attention/kernels.h"
#include "cpu/stages.h"
#include "tensor/primitives/attention.h"

#include <stdatomic.h>

// More than any memory holds, and little enough that sizes of scratch memory cannot overflow.
#define MAX_FEATURES (INT64_C(1) << 48)

// For the estimate of time: reading the keys costs as much as a few more queries, and the softmax
// as much as a few more features. A float32 addition takes as long as three products.
enum { QUERIES_FOR_READING = 4, FEATURES_FOR_SOFTMAX = 16, PRODUCTS_FOR_COST_1 = 3 };

typedef struct {
    wk_attention_job job;
    const wk_attention_method *method;
    int64_t blocks;     // of each head's queries
    size_t parts_bytes; // of all heads
    wk_schedule schedule;
} attention_task;

typedef struct {
    const wk_task *task;
    char *const *operands;
    char *parts;
    atomic_bool has_nan;
} execution;

/** The matrices of the head with this number, in row-major order. */
static wk_head head_at(const wk_attention_problem *p, char *const *operands, int64_t number) {
    int64_t offsets[WK_ATTENTION_OPERANDS] = {0};
    for (int d = p->ndim - 1; d >= 0 && number; number /= p->sizes[d--])
        for (int i = 0; i < WK_ATTENTION_OPERANDS; i++)
            offsets[i] += number % p->sizes[d] / p->heads[i].sharers[d] * p->heads[i].strides[d];
    wk_matrix found[WK_ATTENTION_OPERANDS];
    for (int i = 0; i < WK_ATTENTION_OPERANDS; i++) {
        const wk_dtype dtype = p->base.operands[i].dtype;
        found[i] =
            (wk_matrix){operands[i], dtype, p->heads[i].row_stride, p->heads[i].column_stride};
        if (offsets[i]) found[i].data = operands[i] + offsets[i] * wk_item_size(dtype);
    }
    return (wk_head){found[WK_ATTENTION_QUERY], found[WK_ATTENTION_KEY], found[WK_ATTENTION_VALUE],
                     found[WK_ATTENTION_MASK], found[WK_ATTENTION_OUT]};
}

static void attend_block(void *context, int64_t item, void *scratch) {
    execution *run = context;
    const attention_task *prepared = WK_TASK_STATE(const attention_task, run->task);
    const wk_head head = head_at((const wk_attention_problem *)run->task->problem, run->operands,
                                 item / prepared->blocks);
    // Causal blocks grow longer, and the threads finish more evenly on short ones.
    const int64_t block = prepared->blocks - 1 - item % prepared->blocks;
    if (prepared->method->attend(&prepared->job, &head, block * prepared->method->queries, scratch))
        atomic_store_explicit(&run->has_nan, true, memory_order_relaxed);
}

static void attend_part(void *context, int64_t item, void *scratch) {
    const execution *run = context;
    const attention_task *prepared = WK_TASK_STATE(const attention_task, run->task);
    const wk_attention_job *job = &prepared->job;
    const wk_head head =
        head_at((const wk_attention_problem *)run->task->problem, run->operands, item / job->parts);
    prepared->method->attend_part(job, &head, item % job->parts,
                                  run->parts + (size_t)item * job->part_bytes, scratch);
}

static void merge_parts(void *context, int64_t item, WK_UNUSED void *scratch) {
    execution *run = context;
    const attention_task *prepared = WK_TASK_STATE(const attention_task, run->task);
    const wk_attention_job *job = &prepared->job;
    const wk_head head =
        head_at((const wk_attention_problem *)run->task->problem, run->operands, item);
    if (prepared->method->merge(job, &head,
                                run->parts + (size_t)(item * job->parts) * job->part_bytes))
        atomic_store_explicit(&run->has_nan, true, memory_order_relaxed);
}

static bool execute(wk_ctx *c, const wk_task *task, char *const *operands, char *scratch) {
    const attention_task *prepared = WK_TASK_STATE(const attention_task, task);
    execution run = {task, operands, scratch, false};
    const wk_cpu_work work = wk_cpu_begin_task(c, task);
    wk_run_stages(&prepared->schedule, &run, scratch + prepared->parts_bytes);
    wk_cpu_end(work);
    if (run.has_nan) *((const wk_attention_problem *)task->problem)->has_nan = true;
    return true;
}

bool wk_cpu_prepare_attention(wk_ctx *c, const wk_problem *problem, wk_task *task) {
    const wk_attention_problem *p = (const wk_attention_problem *)problem;
    if (p->features > MAX_FEATURES)
        return wk_fail(c, WK_ENOMEM, "out of memory: cannot hold %" PRId64 " features",
                       p->features);
    const wk_cpu_kernels *kernels = wk_cpu_best_kernels();
    const wk_dtype dtype = problem->operands[WK_ATTENTION_OUT].dtype;
    attention_task *prepared = WK_TASK_STATE(attention_task, task);
    prepared->job = (wk_attention_job){
        .products = &kernels->matmul->of[dtype],
        .stored_products = &kernels->matmul->of[problem->operands[WK_ATTENTION_QUERY].dtype],
        .queries = p->queries,
        .keys = p->keys,
        .features = p->features,
        .value_features = p->value_features,
        .scale = p->scale,
        .is_causal = p->is_causal,
        .parts = 1};
    const wk_attention_method *method = &kernels->attention->few[dtype];
    if (p->queries > method->queries) method = &kernels->attention->many[dtype];
    prepared->method = method;
    prepared->blocks = wk_divide_up(p->queries, method->queries);

    char *operands[WK_ATTENTION_OPERANDS];
    for (int i = 0; i < WK_ATTENTION_OPERANDS; i++) operands[i] = problem->operands[i].data;
    const wk_head first = head_at(p, operands, 0);
    const int64_t heads = wk_product(p->sizes, p->ndim);
    const double products = (double)heads * (double)(p->queries + QUERIES_FOR_READING) *
                            (double)p->keys *
                            (double)(p->features + p->value_features + FEATURES_FOR_SOFTMAX);
    task->nanoseconds = products * WK_NANOSECONDS_FOR_COST_1 / PRODUCTS_FOR_COST_1;
    const size_t room = method->prepare(&prepared->job, &first);
    const int64_t parts = prepared->job.parts;
    prepared->parts_bytes = 0;
    prepared->schedule = (wk_schedule){
        .stages = {{heads * prepared->blocks, task->nanoseconds, room, attend_block}}};
    if (parts > 1) {
        const double merging = (double)heads * (double)(parts * p->queries * p->value_features);
        prepared->parts_bytes = (size_t)(heads * parts) * prepared->job.part_bytes;
        prepared->schedule =
            (wk_schedule){.stages = {{heads * parts, task->nanoseconds, room, attend_part},
                                     {heads, merging * WK_NANOSECONDS_FOR_COST_1, 0, merge_parts}}};
    }
    if (__builtin_add_overflow(wk_schedule_stages(&prepared->schedule, task->threads),
                               prepared->parts_bytes, &task->scratch_bytes))
        task->scratch_bytes = SIZE_MAX;
    task->execute = execute;
    return true;
}
