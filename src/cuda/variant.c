#include "cuda/variant.h"

#include "cuda/primitives.h"
#include "gpu/disk_cache.h"
#include "gpu/embedded.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const wk_embedded_file wk_cuda_sources[];

enum { MAX_SOURCES = 128, MAX_ARCHITECTURES = 64, OLDEST_ARCHITECTURE = 70 };

/** The shared kernels and the random transformations are defined without contraction. */
static const char *const OPTIONS[] = {"--std=c++17", "--fmad=false"};

static struct {
    int count;
    const char *names[MAX_SOURCES], *texts[MAX_SOURCES];
    uint64_t hash; // of those and the options
} sources;

/** Unpacks the sources, once. If memory is short it returns false, and the next call goes on. */
static bool load_sources(void) {
    static wk_mutex lock = WK_MUTEX_INITIALIZER;
    wk_mutex_lock(&lock);
    const wk_embedded_file *file = wk_cuda_sources + sources.count;
    for (; file->name && sources.count < MAX_SOURCES; file++) {
        const char *text = wk_read_embedded(file);
        if (!text) break;
        for (size_t i = 0; !sources.count && i < WK_COUNT_OF(OPTIONS); i++)
            sources.hash = wk_hash_bytes(sources.hash, OPTIONS[i], strlen(OPTIONS[i]));
        sources.names[sources.count] = file->name;
        sources.texts[sources.count++] = text;
        sources.hash = wk_hash_bytes(sources.hash, text, file->size + 1);
    }
    wk_mutex_unlock(&lock);
    return !file->name;
}

static WK_PRINTF(3, 4) void *fail(wk_cuda_failure *failure, wk_code code, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(failure->message, sizeof failure->message, format, values);
    va_end(values);
    failure->code = code;
    return NULL;
}

typedef struct {
    char name[128]; // of its entry point, as a profiler shows it
    char architecture[48];
    bool is_ptx;
    int major, minor; // NVRTC's version
    char source[1024];
} program;

/** A cubin for the very device if NVRTC knows it; else PTX for an older one, which the driver
 *  translates. */
static bool choose_target(program *p, int architecture) {
    int count = 0, known[MAX_ARCHITECTURES], best = 0;
    if (wk_nvrtc.nvrtcVersion(&p->major, &p->minor) || wk_nvrtc.nvrtcGetNumSupportedArchs(&count) ||
        count > MAX_ARCHITECTURES || wk_nvrtc.nvrtcGetSupportedArchs(known))
        return false;
    for (int i = 0; i < count; i++)
        if (known[i] <= architecture && known[i] > best) best = known[i];
    p->is_ptx = best != architecture;
    snprintf(p->architecture, sizeof p->architecture, "--gpu-architecture=%s_%d",
             p->is_ptx ? "compute" : "sm", best);
    return best >= OLDEST_ARCHITECTURE;
}

static const char *type_name(wk_dtype dtype) {
    return dtype == WK_BOOL ? "boolean" : wk_dtype_name(dtype);
}

static void write_source(program *p, const wk_cuda_variant *v) {
    char operands[80] = "";
    int count = 0, length = 0;
    for (; count < WK_CUDA_OPERANDS && v->operands[count]; count++)
        length += snprintf(operands + length, sizeof operands - (size_t)length, "%s%s",
                           count ? ", " : "", type_name(v->operands[count]));
    const wk_dtype dtype = v->dtype;
    const wk_category category = wk_category_of(dtype);
    const char *operation = v->operation ? v->operation : "";
    snprintf(p->name, sizeof p->name, "wick_%s_%s%s%s", v->file, operation, *operation ? "_" : "",
             wk_dtype_name(dtype));
    snprintf(p->source, sizeof p->source,
             "#define NAME %s\n#define OPERATION %s\n#define DTYPE %s\n"
             "#define T_BOOL %d\n#define T_INT %d\n#define T_FLOAT %d\n#define T_COMPLEX %d\n"
             "#define T_BITS %d\n#define T_SIGNED %d\n#define WORD_BITS %d\n"
             "#define WIDTH %d\n#define HAS_64BIT_INDICES %d\n#define OPTIONS %d\n"
             "#define PACKED %d\n#define BY_VALUE %d\n#define ROUNDED %d\n"
             "#define OPERANDS %s\n#define OPERAND_COUNT %d\n#include \"cuda/kernels/%s.cuh\"\n",
             p->name, operation, type_name(dtype), category == WK_BOOLEAN, category == WK_INTEGRAL,
             category == WK_FLOATING, category == WK_COMPLEX, 8 * (int)wk_item_size(dtype),
             wk_dtypes[dtype].is_signed, wk_item_size(wk_part_dtype(dtype)) == 8 ? 64 : 32,
             v->width ? v->width : 1, v->has_64bit_indices, v->options, v->packed, v->by_value,
             v->rounded, count ? operands : "DTYPE", count, v->file);
}

/** The log's first error, if it has one; warnings may come before that. */
static void *explain(wk_nvrtc_program handle, const program *p, wk_nvrtc_result result,
                     wk_cuda_failure *failure) {
    size_t size = 0;
    char *log =
        handle && !wk_nvrtc.nvrtcGetProgramLogSize(handle, &size) ? calloc(size + 1, 1) : NULL;
    const char *text = log && !wk_nvrtc.nvrtcGetProgramLog(handle, log) ? log : "";
    const char *error = strstr(text, "error");
    while (error && error > text && error[-1] != '\n') error--;
    fail(failure, WK_EDEVICE, "NVRTC %d.%d could not compile %s (status %d): %.600s", p->major,
         p->minor, p->name, result, error ? error : text);
    free(log);
    return NULL;
}

/** For the caller to free(). PTX ends with its zero. */
static void *compile(const program *p, size_t *size, wk_cuda_failure *failure) {
    // From release 13, NVRTC would keep a second copy in the driver's cache.
    const char *options[] = {OPTIONS[0], OPTIONS[1], p->architecture, "--no-cache"};
    int option_count = (int)WK_COUNT_OF(options) - (p->major < 13);
    wk_nvrtc_program handle = NULL;
    wk_nvrtc_result result = wk_nvrtc.nvrtcCreateProgram(
        &handle, p->source, "variant.cu", sources.count, sources.texts, sources.names);
    if (!result) result = wk_nvrtc.nvrtcCompileProgram(handle, option_count, options);
    if (!result)
        result = (p->is_ptx ? wk_nvrtc.nvrtcGetPTXSize : wk_nvrtc.nvrtcGetCUBINSize)(handle, size);
    char *image = result ? NULL : malloc(*size);
    if (image) result = (p->is_ptx ? wk_nvrtc.nvrtcGetPTX : wk_nvrtc.nvrtcGetCUBIN)(handle, image);
    if (result) {
        free(image);
        image = explain(handle, p, result, failure);
    } else if (!image) {
        fail(failure, WK_ENOMEM, "there is no memory for the kernel %s", p->name);
    }
    if (handle) wk_nvrtc.nvrtcDestroyProgram(&handle);
    return image;
}

/** Modules stay loaded until the process ends. */
static wk_cu_result load(wk_cuda_device *device, const void *image, const char *name,
                         wk_cu_function *function) {
    wk_cu_module module;
    bool has_pushed = wk_cuda_enter(device);
    wk_cu_result result = wk_cu.cuModuleLoadData(&module, image);
    if (result == WK_CUDA_ERROR_OUT_OF_MEMORY && !wk_cuda_give_back_memory(device))
        result = wk_cu.cuModuleLoadData(&module, image);
    if (!result) result = wk_cu.cuModuleGetFunction(function, module, name);
    wk_cuda_leave(has_pushed);
    return result;
}

wk_cu_function wk_cuda_build(wk_cuda_device *device, const wk_cuda_variant *variant,
                             wk_cuda_failure *failure) {
    if (!load_sources()) return fail(failure, WK_ENOMEM, "out of memory for the kernels' sources");
    program p = {0};
    if (!choose_target(&p, device->architecture))
        return fail(
            failure, WK_EDEVICE,
            "%s has compute capability %d.%d, and NVRTC %d.%d cannot make wick's kernels for it; "
            "they need 7.5, or 7.0 with NVRTC 12",
            device->model, device->architecture / 10, device->architecture % 10, p.major, p.minor);
    write_source(&p, variant);
    char key[sizeof p.source + 128];
    snprintf(key, sizeof key, "cuda %d.%d %s %016" PRIx64 "\n%s", p.major, p.minor, p.architecture,
             sources.hash, p.source);

    size_t size = 0;
    wk_cu_function function = NULL;
    void *image = wk_disk_cache_load(key, &size);
    bool is_loaded = image && !load(device, image, p.name, &function);
    free(image);
    if (is_loaded) return function;

    if (!(image = compile(&p, &size, failure))) return NULL;
    wk_disk_cache_store(key, image, size);
    wk_cu_result result = load(device, image, p.name, &function);
    free(image);
    if (!result) return function;
    const char *text = NULL;
    wk_cu.cuGetErrorString(result, &text);
    return fail(failure, result == WK_CUDA_ERROR_OUT_OF_MEMORY ? WK_ENOMEM : WK_EDEVICE,
                "%s failed while loading the kernel %s: %s (%d)",
                wk_device_name(device->backend.device), p.name, text ? text : "error", result);
}
