/** What every kernel starts with. Before it come the macros of its variant; see cuda/variant.h. */
#pragma once

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

/** A file's entry point. Its arguments stay in constant memory, however they are indexed. */
#define KERNEL(arguments) \
    extern "C" __global__ void __launch_bounds__(THREADS) NAME(const __grid_constant__ arguments)

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long long;

#include "cuda/kernels/arguments.h"
#include "cuda/kernels/ptx.cuh"

constexpr int THREADS = WK_CUDA_THREADS, WARP = WK_CUDA_WARP, WARPS = THREADS / WARP;
constexpr uint32_t ALL_LANES = 0xffffffff;

template <int N, class... Types> struct Choice;
template <int N, class First, class... Rest>
struct Choice<N, First, Rest...> : Choice<N - 1, Rest...> {};
template <class First, class... Rest> struct Choice<0, First, Rest...> { using Type = First; };
template <int N, class... Types> using Nth = typename Choice<N, Types...>::Type;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

template <int BYTES>
using Unsigned =
    Nth<(BYTES > 1) + (BYTES > 2) + (BYTES > 4), uint8_t, uint16_t, uint32_t, uint64_t>;

/** Counts and offsets. With 32 bits, counts are below 2^31. */
using Index = Nth<HAS_64BIT_INDICES, uint32_t, uint64_t>;

template <class To, class From> INLINE To bit_cast(const From &from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T> INLINE T min_of(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T max_of(T a, T b) { return b > a ? b : a; }

INLINE uint64_t thread_number() { return uint64_t(blockIdx.x) * THREADS + threadIdx.x; }
INLINE int own_lane() { return threadIdx.x % WARP; }
INLINE int own_warp() { return threadIdx.x / WARP; }
INLINE uint32_t lanes_below() { return (1u << own_lane()) - 1; }

#include "cuda/kernels/dtypes.cuh"
#include "cuda/kernels/memory.cuh"

template <int N> using Operand = Nth<N, OPERANDS>;
