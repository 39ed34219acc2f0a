/** Handles, dtypes and devices. Every constant here keeps its value in all later releases. */
#ifndef WICK_TYPES_H
#define WICK_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WK_VERSION "0.1.0"

#ifdef __cplusplus
#define WK_API extern "C" __attribute__((visibility("default")))
#else
#define WK_API extern __attribute__((visibility("default")))
#endif

/** Holds the pending error, the results not yet dropped, and settings. One thread at a time. */
typedef struct wk_ctx wk_ctx;

/** A strided view of memory. Any number of threads may read one. */
typedef struct wk_tensor wk_tensor;

/** The tensors that an operator such as wk_unbind returns. */
typedef struct wk_list wk_list;

enum { WK_MAX_DIMS = 16 };

typedef int32_t wk_dtype;
enum {
    WK_NO_DTYPE = 0,
    WK_BOOL = 1,
    WK_UINT8 = 2,
    WK_UINT16 = 3,
    WK_UINT32 = 4,
    WK_UINT64 = 5,
    WK_INT8 = 6,
    WK_INT16 = 7,
    WK_INT32 = 8,
    WK_INT64 = 9,
    WK_FLOAT16 = 10,
    WK_BFLOAT16 = 11,
    WK_FLOAT32 = 12,
    WK_FLOAT64 = 13,
    WK_COMPLEX64 = 14,
    WK_COMPLEX128 = 15,
};

/** PyTorch's name for a dtype, such as "float32". NULL if it is none. */
WK_API const char *wk_dtype_name(wk_dtype dtype);

/** The dtype of that name, or WK_NO_DTYPE. */
WK_API wk_dtype wk_dtype_find(const char *name);

/** Bytes in one element; 0 if it is no dtype. */
WK_API size_t wk_dtype_size(wk_dtype dtype);

/** Whether it is one of the four real floating-point dtypes. */
WK_API bool wk_dtype_is_float(wk_dtype dtype);
WK_API bool wk_dtype_is_complex(wk_dtype dtype);

/** Whether it holds negative numbers. */
WK_API bool wk_dtype_is_signed(wk_dtype dtype);

/** For a floating-point dtype, or the parts of a complex one: the greatest finite number, the least
 *  positive one with full precision, and the distance from 1 to the next. 0 for any other dtype. */
WK_API double wk_dtype_greatest(wk_dtype dtype);
WK_API double wk_dtype_smallest_normal(wk_dtype dtype);
WK_API double wk_dtype_epsilon(wk_dtype dtype);

/** The dtype that tensors of two dtypes combine in. WK_NO_DTYPE if either is none, and for uint64
 *  with a signed integer. */
WK_API wk_dtype wk_promote_types(wk_dtype a, wk_dtype b);

/** Whether a result of dtype `from` may be written to an output of dtype `to`. */
WK_API bool wk_can_cast(wk_dtype from, wk_dtype to);

/** Where a tensor's memory lies: a kind, plus an index. WK_CUDA + 1 is the second CUDA device. */
typedef int32_t wk_device;
enum { WK_NO_DEVICE = -1, WK_CPU = 0, WK_CUDA = 256, WK_VULKAN = 512 };

/** The order in which a new tensor's dimensions lie in memory. */
typedef int32_t wk_memory_format;
enum {
    WK_CONTIGUOUS_FORMAT = 1, // row-major
    WK_PRESERVE_FORMAT = 2,   // as in the tensor that it is made from
    WK_CHANNELS_LAST = 3,     // NCHW sizes that lie as NHWC
    WK_CHANNELS_LAST_3D = 4,  // NCDHW sizes that lie as NDHWC
};

/** PyTorch's `layout`. wick's tensors are all strided. */
typedef int32_t wk_layout;
enum { WK_STRIDED = 1 };

// An array that lasts to the end of the full expression at least, and the count of its items.
#ifdef __cplusplus
extern "C++" { // in case the header is included within extern "C"
#include <initializer_list>
#include <type_traits>
template <class... Items> char (&wk_one_byte_each_(Items...))[sizeof...(Items)];

// Converts as C does, where a braced list would refuse a size_t for an int64_t.
template <class Item, size_t count> struct wk_numbers_ {
    template <class... Given> wk_numbers_(Given... given) : items{static_cast<Item>(given)...} {
        static_assert(!std::is_floating_point<std::common_type_t<Item, Given...>>::value ||
                          std::is_floating_point<Item>::value,
                      "this list takes integers");
    }
    const Item *begin() const { return items; }
    Item items[count];
};
}
#define WK_ARRAY_(Item, ...) (std::initializer_list<Item>{__VA_ARGS__}.begin())
#define WK_LENGTH_(Item, ...) (sizeof(wk_one_byte_each_(__VA_ARGS__)))
#define WK_NUMBERS_(Item, ...)                                               \
    (wk_numbers_<Item, WK_LENGTH_(Item, __VA_ARGS__)>{__VA_ARGS__}.begin()), \
        WK_LENGTH_(Item, __VA_ARGS__)
#else
#define WK_NUMBERS_ WK_COUNTED_
#define WK_ARRAY_(Item, ...) ((Item const[]){__VA_ARGS__})
#define WK_LENGTH_(Item, ...) (sizeof((Item const[]){__VA_ARGS__}) / sizeof(Item))
#endif
#define WK_COUNTED_(Item, ...) WK_ARRAY_(Item, __VA_ARGS__), WK_LENGTH_(Item, __VA_ARGS__)

/** A list is two arguments, a pointer and a count. These write both: WK_LIST(2, 3). */
#define WK_LIST(...) WK_NUMBERS_(int64_t, __VA_ARGS__)
#define WK_FLOATS(...) WK_NUMBERS_(double, __VA_ARGS__)
#define WK_TENSORS(...) WK_COUNTED_(wk_tensor *, __VA_ARGS__)
#define WK_EMPTY_LIST NULL, 0

#endif
