/** What the host hands to each kernel. Both C and CUDA C++ read this file, after a definition of
 *  the fixed-width integers. Every pointer is an address on the device. */
#pragma once

enum {
    WK_CUDA_THREADS = 256, // in every block
    WK_CUDA_WARP = 32,
    WK_CUDA_PACK_BYTES = 16, // the widest load
    WK_CUDA_DIMS = 16,
    WK_CUDA_OPERANDS = 5,
    WK_CUDA_STATE_BYTES = 32, // the most that a partial result takes
};

/** One element of any dtype. */
typedef union {
    uint64_t words[2];
    float as_float;
    double as_double;
} wk_cuda_value;

/** For n below 2^31, n / size is (n + the high half of n multiplier) >> shift. */
typedef struct {
    uint64_t size;
    uint32_t multiplier, shift;
    uint64_t strides[WK_CUDA_OPERANDS];
} wk_cuda_dim;

/** Takes the numbers below `count` to an offset in each operand. Dimension 0 is the innermost. */
typedef struct {
    uint64_t count;
    int32_t ndim;
    wk_cuda_dim dims[WK_CUDA_DIMS];
} wk_cuda_walk;

/** The threads of a block that share one result: 2^log_size of them, 2^log_spacing apart. */
typedef struct {
    int32_t log_spacing, log_size;
} wk_cuda_team;

// Faults

/** A bad index, with its wk_axis. Any other fault has a `text`, which only the host may read. */
typedef struct {
    const char *text;
    int64_t index, size;
    int32_t dim, wraps, refusal;
    int32_t is_set;
} wk_cuda_fault;

/** Decides which thread writes the fault record. It is in the device's memory, where atomics are
 *  cheap. Until there is a fault, every bit is set. */
typedef struct {
    unsigned long long first; // the least rank of a fault so far
    unsigned int is_free;
} wk_cuda_fault_lock;

enum { WK_CUDA_POSITION_BITS = 40 }; // of a rank; those above count launches

typedef struct {
    wk_cuda_fault_lock *lock;
    wk_cuda_fault *record; // in the host's memory
    uint64_t rank;         // of the launch's first element
    wk_cuda_fault fault;
} wk_cuda_reporter;

// Pointwise kernels and copies

enum { WK_CUDA_IS_FLAT = 1, WK_CUDA_CHECKS_DIVISOR = 2, WK_CUDA_HAS_CONDITION = 4 };
enum { WK_CUDA_PACKED_ROUNDS = 2, WK_CUDA_SINGLE_ROUNDS = 4 };

/** A unit is a pack of elements. A flat launch passes this alone, which is quicker. */
typedef struct {
    uint64_t units;
    uint32_t rounds; // units for each thread
    uint32_t tail;   // elements after the last whole unit, if flat
    char *data[WK_CUDA_OPERANDS];
    wk_cuda_value values[WK_CUDA_OPERANDS - 1]; // of the inputs that are passed by value
    wk_cuda_reporter reporter;
} wk_cuda_flat_map;

typedef struct {
    wk_cuda_flat_map map;
    wk_cuda_walk walk;
} wk_cuda_strided_map;

enum { WK_CUDA_TRANSPOSE_TILE = 32 };

/** The target is dense along its rows, and the source down its columns. */
typedef struct {
    char *target;
    const char *source;
    uint64_t rows, columns, target_row_bytes, source_column_bytes;
    wk_cuda_walk squares; // the tiles; it gives both offsets, then the column and the row
} wk_cuda_transpose;

typedef struct {
    char *target;
    uint64_t count, stride, turn;
    wk_cuda_value first, step, last;
} wk_cuda_ramp;

// Reductions, and products as sums

enum { WK_CUDA_PACKS_RESULTS = 1, WK_CUDA_HAS_FACTOR = 2 };

/** The operands of a reduction's walks. Without a factor, that one counts positions. */
enum { WK_CUDA_INPUT, WK_CUDA_FACTOR, WK_CUDA_RESULT, WK_CUDA_C };

/** How many packs of that many reduced elements a thread loads at a time. */
#define WK_CUDA_LOADS(along) ((along) == 1 ? 8 : (along) <= 8 ? 4 : 2)

typedef struct {
    const char *input, *factor, *c;
    void *results[2];
    double divisor, alpha, beta;
    wk_cuda_team team;
    uint32_t tail;                           // reduced elements after the last whole pack
    uint64_t lane_strides[WK_CUDA_OPERANDS]; // between the elements of a pack
    char *partials;                          // if several blocks share a result
    unsigned int *tickets;                   // zeros, before and after
    wk_cuda_walk kept, reduced;
} wk_cuda_reduction;

// Scans, softmax and norms

enum { WK_CUDA_SCAN_ITEMS = 8 }; // that a thread holds at a time
#define WK_CUDA_LINE_ITEMS(item_size) ((item_size) <= 4 ? 32 : 16)

/** Lines along the middle of [outer, length, inner] elements. If they are cut into several chunks,
 *  a first launch only reduces each chunk to a partial result. */
typedef struct {
    const void *input;
    void *result;
    int64_t count, length, inner, chunk_length;
    wk_cuda_team team;
    int32_t is_first_pass;
    char *partials;
    int64_t *positions;        // of a scan
    const void *weight, *bias; // of a norm
    double eps;
} wk_cuda_lines;

// Sorting

enum { WK_CUDA_SHORT_ROW = 2048, WK_CUDA_MAX_SELECTED = 1024, WK_CUDA_DIGITS = 256 };
#define WK_CUDA_RADIX_ITEMS(key_size, has_64bit_indices) \
    ((key_size) <= 4 && !(has_64bit_indices) ? 16 : 8)

typedef struct {
    const void *source;
    void *values;
    int64_t *positions;
    const int64_t *firsts;
    int64_t rows, length, first, count;
    int32_t descending;

    uint32_t log_padded, block_rows; // of short rows

    // Of a radix pass. The first has no `from`, and the last no `to`.
    uint32_t shift, tiles;
    void *counts; // [rows, digits, tiles]
    const void *from_keys, *from_positions;
    void *to_keys, *to_positions;
} wk_cuda_sorting;

typedef struct {
    int64_t *counts;
    const void *sorted, *values;
    uint64_t count, share, length;
    int32_t right;
} wk_cuda_search;

// Indexing

/** The operands of a lookup's walks. A slot numbers the indices, those that can collide innermost,
 *  and a step the elements in the plan's order. */
enum { WK_CUDA_LIST, WK_CUDA_TABLE, WK_CUDA_INDEX, WK_CUDA_SLOT, WK_CUDA_STEP };
enum { WK_CUDA_LOOKUP_ROUNDS = 4 };

/** As a wk_combiner. */
enum { WK_CUDA_REPLACE, WK_CUDA_ADD, WK_CUDA_MULTIPLY, WK_CUDA_KEEP_LEAST, WK_CUDA_KEEP_GREATEST };

typedef struct {
    char *list, *table;
    const char *indices;
    uint64_t axis_bytes;
    wk_cuda_reporter reporter; // and in it, the axis
    wk_cuda_walk walk;
} wk_cuda_lookup;

typedef struct {
    wk_cuda_lookup lookup;
    void *places;         // each slot's position on the axis; or the slot that claims each position
    const int64_t *order; // that sorted the places
    wk_cuda_walk colliding; // the dimensions along which elements can collide
} wk_cuda_scatter;

enum { WK_CUDA_COMPACT_ITEMS = 16 };

typedef struct {
    const uint8_t *mask;
    const void *values;
    void *result;
    uint64_t *counts; // for each block; then their running sums
    uint64_t total;
    wk_cuda_walk shape;
} wk_cuda_compaction;

// Random numbers

/** A wk_stream and a wk_law, whose reals are of the dtype that it is computed in. */
typedef struct {
    void *target;
    const uint32_t *words;
    const void *chances;
    uint64_t count, word_count, seed, offset;
    uint64_t first, reach, rejected;
    uint32_t attempts;
    wk_cuda_value shift, scale, least, greatest;
} wk_cuda_draw;

typedef struct {
    uint64_t *draws;
    const void *weights, *greatest;
    double *sums;
    uint64_t rows, length, samples;
} wk_cuda_choice;

// Matrix products

enum { WK_CUDA_PRODUCT_TILE = 64 };

typedef struct {
    const char *data;
    uint64_t row_bytes, column_bytes;
} wk_cuda_matrix;

typedef struct {
    char *out;
    wk_cuda_matrix left, right, c;
    uint64_t m, n, k;
    double alpha, beta;
    wk_cuda_walk batch; // offsets in out, left, right and c
} wk_cuda_product;
