/** The scan engine. Threads share the lines that are scanned; each line is one thread's. */
#include "cpu/primitives.h"
#include "cpu/reduction/kernels.h"

typedef struct {
    wk_scanner scanner;
    const char *input;
    char *result;
    int64_t *positions;
    int64_t length, inner, item_size;
    int64_t width, strips; // the columns that are scanned together, and how many such there are
} scan_job;

static void scan_strips(void *argument, int64_t begin, int64_t end) {
    const scan_job *job = argument;
    if (job->inner == 1) {
        const int64_t start = begin * job->length;
        job->scanner(job->result + start * job->item_size,
                     job->positions ? job->positions + start : NULL,
                     job->input + start * job->item_size, job->length, end - begin, 1);
        return;
    }
    int64_t block = begin / job->strips, column = begin % job->strips * job->width;
    for (int64_t strip = begin; strip < end; strip++) {
        int64_t start = block * job->length * job->inner + column;
        job->scanner(job->result + start * job->item_size,
                     job->positions ? job->positions + start : NULL,
                     job->input + start * job->item_size, job->length,
                     wk_imin(job->width, job->inner - column), job->inner);
        column += job->width;
        if (column < job->inner) continue;
        column = 0;
        block++;
    }
}

bool wk_cpu_scan(wk_ctx *c, const wk_scan *scan) {
    scan_job job = {
        .scanner = wk_cpu_best_kernels()->reduction->scanners[scan->kind][scan->input->dtype],
        .input = wk_tensor_data(scan->input),
        .result = wk_tensor_data(scan->result),
        .positions = scan->positions ? (int64_t *)wk_tensor_data(scan->positions) : NULL,
        .length = scan->length,
        .inner = scan->inner,
        .item_size = wk_item_size(scan->input->dtype),
    };
    // Wide strips read memory best, so there are no more than the threads need.
    enum { MIN_SHARE_BYTES = 1024 }; // threads would contend for the cache lines of narrower ones
    const int64_t shares = wk_imin(wk_divide_up(c->threads, scan->outer),
                                   scan->inner * job.item_size / MIN_SHARE_BYTES);
    const int64_t strips = wk_imax(wk_divide_up(scan->inner, WK_TILE_OUTPUTS), shares);
    job.width = wk_divide_up(wk_divide_up(scan->inner, strips), WK_GRANULE) * WK_GRANULE;
    job.strips = wk_divide_up(scan->inner, job.width);

    double cost = scan->inner == 1 ? 8 : 3;
    double nanoseconds = (double)wk_tensor_numel(scan->input) * cost * WK_NANOSECONDS_FOR_COST_1;
    wk_storage *storage = scan->input->storage;
    wk_cpu_work work = wk_cpu_begin(c, nanoseconds, &storage, 1);
    wk_parallel_for(
        c->threads, scan->outer * job.strips,
        scan->inner == 1 && scan->outer >= WK_SCANNED_LINES * c->threads ? WK_SCANNED_LINES : 1,
        nanoseconds, scan_strips, &job);
    wk_cpu_end(work);
    return true;
}
