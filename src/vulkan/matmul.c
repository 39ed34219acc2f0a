/** Matrix products: by tiles in shared memory, or by a team for each dot product. A large k is
 *  cut into slabs, which are more matrices of the batch, and their results are then summed. */
#include "vulkan/fold.h"
#include "vulkan/primitives.h"
#include "vulkan/team.h"

enum {
    MAX_SLAB_K = 4096, // keeps a shader's loops short
    MIN_TILE_SIDE = 8, // a thinner or smaller result leaves most of a tile's invocations idle
    MIN_TILE_AREA = 256,
    MAX_RESULTS = 1 << 24,
};

/** Every box here has the columns, the rows and then the batch. Slots 0 to 3 are the output, a,
 *  b and c, each with the extent of one element. */
enum { COLUMNS, ROWS };

typedef struct {
    wk_dtype dtypes[WK_VK_SLOTS];
    int64_t k, strides[2]; // of a and b along k
    double alpha, beta;
} product;

static bool uses_tiles(const product *p, const wk_vk_box *box) {
    int64_t columns = box->sizes[COLUMNS], rows = box->sizes[ROWS];
    return wk_category_of(p->dtypes[1]) == WK_FLOATING && wk_imin(columns, rows) >= MIN_TILE_SIDE &&
           columns * rows >= MIN_TILE_AREA;
}

/** A team reads along k if the factor that neighbouring results do not share is dense that way. */
static wk_vk_team team_for(const product *p, const wk_vk_box *box) {
    int64_t results = wk_vk_count(box, wk_vk_all_dims(box));
    bool has_columns = box->sizes[COLUMNS] > 1;
    int64_t across =
        has_columns ? box->operands[2].strides[COLUMNS] : box->operands[1].strides[ROWS];
    bool is_alone = !has_columns && box->sizes[ROWS] == 1;
    wk_vk_team team = wk_vk_team_for(results, p->k, is_alone || p->strides[has_columns] <= across);
    team.chunks = 1;
    return team;
}

static void launch(wk_vk_job *job, const wk_vk_box *piece, void *state) {
    const product *p = state;
    bool is_64bit = wk_vk_needs_64bit_shader(job, p->dtypes[1]), is_tiled = uses_tiles(p, piece);
    struct {
        wk_vk_team team;
        uint64_t alpha, beta;
        uint32_t k, strides[2];
    } arguments = {team_for(p, piece),
                   wk_vk_real_bits(p->alpha, is_64bit),
                   wk_vk_real_bits(p->beta, is_64bit),
                   (uint32_t)p->k,
                   {(uint32_t)p->strides[0], (uint32_t)p->strides[1]}};
    static const char *const shaders[2][2] = {{"dots32", "dots64"}, {"tiles32", "tiles64"}};
    wk_vk_kernel kernel = {.variant = {shaders[is_tiled][is_64bit], {0}},
                           WK_VK_ARGUMENTS(arguments),
                           .cost = p->k,
                           .finds_own_places = true};
    for (int slot = 0; slot < WK_VK_SLOTS; slot++)
        kernel.variant.constants[slot] = (uint32_t)p->dtypes[slot];

    wk_vk_box box = *piece;
    box.inner_rank = is_tiled ? 2 : 0;
    if (!is_tiled) wk_vk_add_inner(&box, 1, (wk_vk_strides){{0}});
    int64_t tiles = wk_divide_up(piece->sizes[COLUMNS], PRODUCT_TILE) *
                    wk_divide_up(piece->sizes[ROWS], PRODUCT_TILE) *
                    wk_vk_count(&box, wk_vk_outer_dims(&box));
    wk_vk_launch(job, &kernel, &box, is_tiled ? tiles : wk_vk_groups_for(&arguments.team, &box));
}

/** A launch must end before the system's watchdog ends it, and yet fill a large GPU. */
static int64_t max_products(const wk_vk_job *job) {
    return (int64_t)1 << (wk_vk_is_discrete(job->device) ? 34 : 31);
}

/** For a k of at most one slab. */
static void multiply(wk_vk_job *job, const product *p, const wk_vk_box *results) {
    wk_vk_box box = *results;
    for (int i = 0; i < 2; i++) box.operands[1 + i].extent += (p->k - 1) * p->strides[i];
    wk_vk_limits limits = {wk_vk_all_dims(&box), wk_imin(MAX_RESULTS, max_products(job) / p->k),
                           job->device->window, 0};
    wk_vk_cut(job, &box, &limits, launch, (void *)p);
}

static int64_t slab_k(const wk_vk_job *job, const product *p) {
    int64_t stride = wk_imax(wk_imax(p->strides[0], p->strides[1]), 1);
    return wk_imin(MAX_SLAB_K, wk_vk_half_window(job) / stride + 1);
}

static void sum_slabs(wk_vk_job *job, const product *p, const wk_vk_box *slabs,
                      const wk_vk_operand *output) {
    wk_dtype dtype = wk_compute_dtype(p->dtypes[0]);
    wk_vk_fold fold = {.way = wk_category_of(dtype) == WK_FLOATING ? FOLD_SUM : FOLD_INTEGER_SUM,
                       .input = dtype,
                       .folded = dtype,
                       .results = {p->dtypes[0]}};
    wk_vk_box box = {.rank = slabs->rank - 1, .operands = {*output, slabs->operands[0]}};
    for (int d = 0; d < box.rank; d++) box.sizes[d] = slabs->sizes[d];
    wk_vk_add_inner(&box, slabs->sizes[box.rank],
                    (wk_vk_strides){{0, slabs->operands[0].strides[box.rank]}});
    wk_vk_fold_lines(job, &fold, &box);
}

/** The last slab may be thinner than the others, and adds c. */
static void multiply_in_slabs(wk_vk_job *job, const wk_vk_box *results, void *state) {
    const product *whole = state;
    int64_t k = slab_k(job, whole), count = wk_divide_up(whole->k, k);
    product p = *whole;
    p.dtypes[0] = wk_compute_dtype(p.dtypes[0]);
    wk_vk_box slabs = *results;
    int along = slabs.rank;
    wk_vk_add_inner(&slabs, count, (wk_vk_strides){{0, k * p.strides[0], k * p.strides[1]}});
    slabs.operands[0] =
        wk_vk_dense_scratch(job, &slabs, wk_vk_all_dims(&slabs), wk_item_size(p.dtypes[0]));

    wk_vk_box part = slabs;
    part.sizes[along] = 1;
    for (int slot = 0; slot < 3; slot++)
        part.operands[slot].address +=
            (uint64_t)((count - 1) * slabs.operands[slot].strides[along]);
    p.k = whole->k - (count - 1) * k;
    multiply(job, &p, &part);

    part = slabs;
    part.sizes[along] = count - 1;
    part.operands[3] = (wk_vk_operand){0};
    p.dtypes[3] = WK_NO_DTYPE;
    p.k = k;
    multiply(job, &p, &part);
    sum_slabs(job, whole, &slabs, &results->operands[0]);
}

static void encode_matmul(wk_vk_job *job, const wk_problem *problem) {
    const wk_matmul_problem *given = (const wk_matmul_problem *)problem;
    product p = {.k = given->k, .alpha = given->alpha, .beta = given->beta};
    wk_vk_box box = {.inner_rank = 2 + given->batch_ndim,
                     .rank = 2 + given->batch_ndim,
                     .sizes = {given->n, given->m}};
    for (int slot = 0; slot < WK_MATMUL_OPERANDS; slot++) {
        if (!problem->operands[slot].storage) continue;
        const wk_matrix_strides *its = &given->strides[slot];
        p.dtypes[slot] = problem->operands[slot].dtype;
        int64_t size = wk_item_size(p.dtypes[slot]), *strides = box.operands[slot].strides;
        wk_vk_bind(&box, slot, wk_vk_task_address(problem, slot), size);
        *(slot == WK_MATMUL_A ? &p.strides[0] : &strides[COLUMNS]) = its->column * size;
        *(slot == WK_MATMUL_B ? &p.strides[1] : &strides[ROWS]) = its->row * size;
        for (int d = 0, own = given->batch_ndim - 1; own >= 0; d++, own--) {
            box.sizes[2 + d] = given->batch_sizes[own];
            strides[2 + d] = its->batch[own] * size;
        }
    }
    int64_t slabs = wk_divide_up(p.k, slab_k(job, &p));
    wk_vk_limits limits = {wk_vk_all_dims(&box), MAX_RESULTS / slabs, INT64_MAX, 0};
    if (slabs == 1)
        multiply(job, &p, &box);
    else
        wk_vk_cut(job, &box, &limits, multiply_in_slabs, &p);
}

bool wk_vk_prepare_matmul(wk_ctx *c, WK_UNUSED const wk_problem *problem, wk_task *task) {
    return wk_vk_prepare_task(c, task, encode_matmul);
}
