/** Products by cuBLAS. It is column-major, so it is asked for the transpose: out' = right'
 *  left'. */
#include "cuda/primitives.h"

enum {
    LARGEST_BATCH = 65535,  // the most matrices that every release takes in one call
    MIN_FOR_CALL = 1 << 20, // multiplications that make a call worthwhile, if there are many
    FEW_CALLS = 4,
    STAGING_ALIGNMENT = 256, // for which cuBLAS has its fastest kernels
};

static bool is_loaded;
static atomic_flag has_warned = ATOMIC_FLAG_INIT;

static void load(void) { is_loaded = wk_load_cublas(wk_cuda_version); }

/** The math mode keeps TF32 off, and partial sums in float32. */
static wk_cublas_status make_handle(wk_cuda_device *device) {
    wk_cublas_handle handle = device->cublas;
    wk_cublas_status status = handle ? 0 : wk_cublas.cublasCreate_v2(&handle);
    if (status && !wk_cuda_give_back_memory(device)) status = wk_cublas.cublasCreate_v2(&handle);
    if (!status)
        status = wk_cublas.cublasSetMathMode(handle,
                                             WK_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    if (!status) __atomic_store_n(&device->cublas, handle, __ATOMIC_RELEASE);
    return status;
}

static wk_cublas_outcome outcome_of(wk_cuda_job *job, wk_cublas_status status) {
    if (!status) return WK_CUBLAS_DONE;
    wk_report(job->c, status == WK_CUBLAS_STATUS_ALLOC_FAILED ? WK_ENOMEM : WK_EDEVICE,
              "cuBLAS %s on %s, with status %d",
              status == WK_CUBLAS_STATUS_ALLOC_FAILED ? "ran out of memory" : "failed",
              wk_device_name(job->device->backend.device), status);
    return WK_CUBLAS_FAILED;
}

/** cuBLAS is large, and takes seconds to load, so that waits for the first product that needs
 *  it. */
static wk_cublas_outcome start(wk_cuda_job *job) {
    static wk_once_flag once = WK_ONCE_INITIALIZER;
    wk_cuda_device *device = job->device;
    if (__atomic_load_n(&device->cublas, __ATOMIC_ACQUIRE)) return WK_CUBLAS_DONE;
    wk_long_work_begin(job->c);
    wk_call_once(&once, load);
    bool has_pushed = wk_cuda_enter(device);
    wk_mutex_lock(&device->cublas_lock);
    wk_cublas_status status = is_loaded ? make_handle(device) : 0;
    wk_mutex_unlock(&device->cublas_lock);
    wk_cuda_leave(has_pushed);
    wk_long_work_end(job->c);
    if (!is_loaded && !atomic_flag_test_and_set(&has_warned))
        wk_warn(job->c,
                "cuBLAS (libcublas.so.%d) was not found, so large products will be slow; install "
                "the CUDA "
                "toolkit or the wheel %s",
                wk_cuda_version, wk_cuda_version >= 13 ? "nvidia-cublas" : "nvidia-cublas-cu12");
    return is_loaded ? outcome_of(job, status) : WK_CUBLAS_DECLINED;
}

/** The distance between the lines of a matrix that is dense one way, or 0. */
static int leading_dimension(int64_t lines, int64_t line_stride, int64_t length, int64_t stride) {
    int64_t leading = lines == 1 ? length : line_stride;
    return (length == 1 || stride == 1) && leading >= length && leading <= INT32_MAX ? (int)leading
                                                                                     : 0;
}

typedef struct {
    wk_matrices matrices;
    wk_cublas_operation operation;
    int leading;
} factor;

static bool describe(factor *f, int64_t rows, int64_t columns) {
    const wk_matrices *m = &f->matrices;
    f->operation = WK_CUBLAS_OP_N;
    f->leading = leading_dimension(rows, m->row_stride, columns, m->column_stride);
    if (f->leading) return true;
    f->operation = WK_CUBLAS_OP_T;
    f->leading = leading_dimension(columns, m->column_stride, rows, m->row_stride);
    return f->leading != 0;
}

/** Row-major matrices at `data`. A matrix that the batch shares is there once. Returns their size
 *  in bytes, or INT64_MAX if that overflows. */
static int64_t make_dense(wk_matrices *m, const wk_matrix_product *p, int64_t rows, int64_t columns,
                          wk_dtype dtype, char *data) {
    m->data = data;
    m->dtype = dtype;
    m->row_stride = columns;
    m->column_stride = 1;
    int64_t count = rows * columns; // each is below 2^31
    for (int d = p->batch_ndim - 1; d >= 0; d--) {
        if (!m->batch_strides[d]) continue;
        m->batch_strides[d] = count;
        if (__builtin_mul_overflow(count, p->batch_sizes[d], &count)) return INT64_MAX;
    }
    return __builtin_mul_overflow(count, wk_item_size(dtype), &count) ? INT64_MAX : count;
}

/** One operand of a product, and where it is copied to before cuBLAS is called. */
typedef struct {
    bool is_copied;
    wk_matrices source, target; // the same if it is not copied
    int64_t rows, columns;
    int64_t scratch_bytes;
} staged_operand;

/** cuBLAS reads factors of one dtype that are dense along one dimension, and finds c in `out`. */
static staged_operand stage(const wk_matrix_product *p, int operand, char *scratch) {
    if (operand == WK_MATMUL_C)
        return (staged_operand){p->c.data && p->c.data != p->out.data, p->c, p->out, p->m, p->n, 0};
    const bool is_a = operand == WK_MATMUL_A;
    const wk_dtype dtype = p->a.dtype == p->b.dtype ? p->a.dtype : WK_FLOAT32;
    factor f = {.matrices = is_a ? p->a : p->b};
    staged_operand s = {false, f.matrices, f.matrices, is_a ? p->m : p->k, is_a ? p->k : p->n, 0};
    s.is_copied = s.source.dtype != dtype || !describe(&f, s.rows, s.columns);
    if (s.is_copied) s.scratch_bytes = make_dense(&s.target, p, s.rows, s.columns, dtype, scratch);
    return s;
}

static void configure_copy(const wk_task *task, const wk_matrix_product *p, const staged_operand *s,
                           wk_plan *plan, wk_cuda_map_launch *launch) {
    const wk_matrices *to = &s->target, *from = &s->source;
    const int64_t to_size = wk_item_size(to->dtype), from_size = wk_item_size(from->dtype);
    wk_cuda_walk walk; // which merges the dimensions
    wk_cuda_walk_start(&walk);
    wk_cuda_walk_add(
        &walk, s->columns,
        (wk_cuda_strides){{to->column_stride * to_size, from->column_stride * from_size}});
    wk_cuda_walk_add(&walk, s->rows,
                     (wk_cuda_strides){{to->row_stride * to_size, from->row_stride * from_size}});
    for (int d = p->batch_ndim - 1; d >= 0; d--)
        if (to->batch_strides[d])
            wk_cuda_walk_add(&walk, p->batch_sizes[d],
                             (wk_cuda_strides){{to->batch_strides[d] * to_size,
                                                from->batch_strides[d] * from_size}});

    wk_storage *on_device = task->problem->operands[WK_MATMUL_OUT].storage;
    *plan =
        (wk_plan){.ndim = walk.ndim,
                  .operand_count = 2,
                  .count = (int64_t)walk.count,
                  .operands = {{.storage = on_device, .data = to->data, .dtype = to->dtype},
                               {.storage = on_device, .data = from->data, .dtype = from->dtype}}};
    for (int d = 0; d < walk.ndim; d++) {
        plan->sizes[d] = (int64_t)walk.dims[d].size;
        for (int i = 0; i < 2; i++) plan->operands[i].strides[d] = (int64_t)walk.dims[d].strides[i];
    }
    wk_cuda_configure_copy(wk_cuda_device_of_task(task), plan, launch);
}

static wk_cublas_type type_of(wk_dtype dtype) {
    if (wk_is_half(dtype)) return dtype == WK_FLOAT16 ? WK_CUDA_R_16F : WK_CUDA_R_16BF;
    return dtype == WK_FLOAT32 ? WK_CUDA_R_32F : WK_CUDA_R_64F;
}

enum { LEFT, RIGHT, OUT };

/** Puts the batch's longest dimension first, since one call of cuBLAS covers only that one. */
static void walk_batch(wk_cuda_walk *batch, const wk_matrix_product *p, const wk_matrices *left,
                       const wk_matrices *right) {
    wk_cuda_walk_start(batch);
    for (int d = p->batch_ndim - 1; d >= 0; d--)
        wk_cuda_walk_add(batch, p->batch_sizes[d],
                         (wk_cuda_strides){{left->batch_strides[d], right->batch_strides[d],
                                            p->out.batch_strides[d]}});
    for (int d = 1; d < batch->ndim; d++) {
        wk_cuda_dim other = batch->dims[d];
        if (other.size <= batch->dims[0].size) continue;
        batch->dims[d] = batch->dims[0];
        batch->dims[0] = other;
    }
}

/** `count` products from number `first` of the batch on, all along its first dimension. */
static wk_cublas_status call(wk_cublas_handle handle, const wk_matrix_product *p,
                             const factor *left, const factor *right, const wk_cuda_walk *batch,
                             uint64_t first, int count) {
    const wk_matrices *all[] = {
        [LEFT] = &left->matrices, [RIGHT] = &right->matrices, [OUT] = &p->out};
    char *data[3];
    for (int i = 0; i < 3; i++) {
        uint64_t offset = 0, rest = first;
        for (int d = 0; d < batch->ndim; rest /= batch->dims[d++].size)
            offset += rest % batch->dims[d].size * batch->dims[d].strides[i];
        data[i] = all[i]->data + offset * (uint64_t)wk_item_size(all[i]->dtype);
    }
    const bool is_double = p->out.dtype == WK_FLOAT64;
    const double doubles[] = {p->alpha, p->c.data ? p->beta : 0};
    const float floats[] = {is_double ? 0 : (float)doubles[0], is_double ? 0 : (float)doubles[1]};
    const void *alpha = is_double ? (const void *)&doubles[0] : &floats[0];
    const void *beta = is_double ? (const void *)&doubles[1] : &floats[1];
    const wk_cublas_compute compute = is_double ? WK_CUBLAS_COMPUTE_64F : WK_CUBLAS_COMPUTE_32F;
    const wk_cublas_type type = type_of(left->matrices.dtype), out_type = type_of(p->out.dtype);
    const int m = (int)p->n, n = (int)p->m, k = (int)p->k;
    const uint64_t *strides = batch->dims[0].strides;
    if (count == 1)
        return wk_cublas.cublasGemmEx(handle, right->operation, left->operation, m, n, k, alpha,
                                      data[RIGHT], type, right->leading, data[LEFT], type,
                                      left->leading, beta, data[OUT], out_type, m, compute,
                                      WK_CUBLAS_GEMM_DEFAULT);
    return wk_cublas.cublasGemmStridedBatchedEx(
        handle, right->operation, left->operation, m, n, k, alpha, data[RIGHT], type,
        right->leading, (long long)strides[RIGHT], data[LEFT], type, left->leading,
        (long long)strides[LEFT], beta, data[OUT], out_type, m, (long long)strides[OUT], count,
        compute, WK_CUBLAS_GEMM_DEFAULT);
}

/** The lock keeps two threads' kernels from interleaving in the handle's workspace. */
static wk_cublas_outcome run_batch(wk_cuda_job *job, const wk_matrix_product *p, const factor *left,
                                   const factor *right) {
    wk_cuda_device *device = job->device;
    wk_cuda_walk batch;
    walk_batch(&batch, p, &left->matrices, &right->matrices);
    const uint64_t run = batch.dims[0].size;
    uint64_t done = 0;
    wk_cublas_status status = 0;
    bool has_pushed = wk_cuda_enter(device);
    wk_mutex_lock(&device->cublas_lock);
    while (!status && done < batch.count) {
        int count = (int)wk_imin(LARGEST_BATCH, (int64_t)(run - done % run));
        status = call(device->cublas, p, left, right, &batch, done, count);
        if (!status) done += (uint64_t)count;
    }
    wk_mutex_unlock(&device->cublas_lock);
    wk_cuda_leave(has_pushed);
    bool lacks_kernel =
        status == WK_CUBLAS_STATUS_NOT_SUPPORTED || status == WK_CUBLAS_STATUS_ARCH_MISMATCH;
    return lacks_kernel && !done ? WK_CUBLAS_DECLINED : outcome_of(job, status);
}

static bool suits_cublas(const wk_matrix_product *p) {
    wk_cuda_walk batch;
    walk_batch(&batch, p, &p->a, &p->b);
    double work = (double)p->m * (double)p->n * (double)p->k * (double)batch.dims[0].size;
    return wk_imax(wk_imax(p->m, p->n), p->k) <= INT32_MAX &&
           (batch.count / batch.dims[0].size <= FEW_CALLS || work >= MIN_FOR_CALL);
}

wk_cublas_outcome wk_cuda_prepare_cublas(wk_ctx *c, const wk_task *task,
                                         const wk_matrix_product *product,
                                         wk_cublas_staging *staging) {
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    const wk_cublas_outcome outcome = suits_cublas(product) ? start(&job) : WK_CUBLAS_DECLINED;
    if (outcome != WK_CUBLAS_DONE) return outcome;
    *staging = (wk_cublas_staging){0};
    for (int i = WK_MATMUL_A; i <= WK_MATMUL_C; i++) {
        const staged_operand s = stage(product, i, NULL); // NULL is aligned as scratch will be
        if (!s.is_copied) continue;
        if ((size_t)s.scratch_bytes > job.device->total_bytes) {
            wk_cuda_allocate(c, &job.device->backend, (size_t)s.scratch_bytes); // reports the error
            return WK_CUBLAS_FAILED;
        }
        if (s.scratch_bytes) {
            staging->offsets[i] =
                staging->scratch_bytes + -staging->scratch_bytes % STAGING_ALIGNMENT;
            staging->scratch_bytes = staging->offsets[i] + (size_t)s.scratch_bytes;
        }
        wk_plan plan;
        wk_cuda_map_launch copy;
        configure_copy(task, product, &s, &plan, &copy);
        if (!wk_cuda_compile(&job, &copy.config)) return WK_CUBLAS_FAILED;
        staging->copies[i] = copy.config.function;
    }
    return WK_CUBLAS_DONE;
}

wk_cublas_outcome wk_cuda_execute_cublas(wk_ctx *c, const wk_task *task,
                                         const wk_matrix_product *product,
                                         const wk_cublas_staging *staging, char *scratch) {
    wk_cuda_job job = wk_cuda_begin_task(c, task);
    factor left = {.matrices = product->a}, right = {.matrices = product->b};
    for (int i = WK_MATMUL_A; i <= WK_MATMUL_C; i++) {
        if (!staging->copies[i]) continue;
        // A task has no room for three copies' arguments, so those are worked out again.
        const staged_operand s =
            stage(product, i, i == WK_MATMUL_C ? NULL : scratch + staging->offsets[i]);
        wk_plan plan;
        wk_cuda_map_launch copy;
        configure_copy(task, product, &s, &plan, &copy);
        copy.config.function = staging->copies[i];
        if (!wk_cuda_start_copy(c, job.device, &plan, &copy,
                                (char *[]){s.target.data, s.source.data}))
            return WK_CUBLAS_FAILED;
        if (i != WK_MATMUL_C) (i == WK_MATMUL_A ? &left : &right)->matrices = s.target;
    }
    describe(&left, product->m, product->k);
    describe(&right, product->k, product->n);
    return run_batch(&job, product, &left, &right);
}
