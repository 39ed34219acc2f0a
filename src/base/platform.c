#define _GNU_SOURCE      // sched_getaffinity, MADV_HUGEPAGE
#define _DARWIN_C_SOURCE // MAP_ANONYMOUS

#include "base/platform.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#if defined(__linux__)

enum { LINE_BYTES = 1024 };

/** The numbers at the start of a file; 0 for each that is not there, or is "max". */
static void read_numbers(const char *folder, const char *name, long *numbers, int count) {
    char path[3 * LINE_BYTES], line[256] = "", *rest = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file)) line[0] = 0;
    if (file) fclose(file);
    for (int i = 0; i < count; i++) numbers[i] = strtol(rest, &rest, 10);
}

/** Reads one limit of the control group in a folder; LONG_MAX if it has none. */
typedef long (*limit_reader)(const char *folder);

/** The group's CPU quota as a number of processors, rounded up. */
static long cpu_quota_of(const char *folder) {
    long quota[2];
    read_numbers(folder, "cpu.max", quota, 2);
    if (quota[0] <= 0) { // cgroup v1 keeps them in two files
        read_numbers(folder, "cpu.cfs_quota_us", &quota[0], 1);
        read_numbers(folder, "cpu.cfs_period_us", &quota[1], 1);
    }
    return quota[0] > 0 && quota[1] > 0 ? (quota[0] - 1) / quota[1] + 1 : LONG_MAX;
}

static long memory_limit_of(const char *folder) {
    static const char *const names[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    long min = LONG_MAX, limit;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        read_numbers(folder, names[i], &limit, 1);
        if (limit > 0 && limit < min) min = limit;
    }
    return min;
}

/** The lowest limit of a group and its ancestors. */
static long limit_along(const char *mount, const char *group, limit_reader limit_of) {
    char folder[2 * LINE_BYTES];
    snprintf(folder, sizeof folder, "%s%s", mount, group);
    long min = limit_of(folder);
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
        *slash = 0;
        long limit = limit_of(folder);
        if (limit < min) min = limit;
    }
    return min;
}

/** Whether a line such as "4:cpuacct,cpu:/group" lists the controller. */
static bool lists_controller(const char *line, const char *controller) {
    const size_t length = strlen(controller);
    for (const char *at = strchr(line, ':'); at;) {
        const size_t found = strcspn(++at, ",:");
        if (found == length && !strncmp(at, controller, length)) return true;
        at = at[found] == ',' ? at + found : NULL;
    }
    return false;
}

static long group_limit(const char *root, const char *controller, limit_reader limit_of) {
    long min = LONG_MAX;
    char path[LINE_BYTES];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    FILE *groups = fopen(path, "re");
    for (char line[LINE_BYTES]; groups && fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = 0;
        const char *group = strchr(line, '/');
        bool unified = !strncmp(line, "0::", 3);
        if (!group || !(unified || lists_controller(line, controller))) continue;
        snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s", root, unified ? "." : controller);
        long limit = limit_along(path, group, limit_of);
        if (limit < min) min = limit;
    }
    if (groups) fclose(groups);
    return min;
}

size_t wk_group_memory_limit(const char *root) {
    const long limit = group_limit(root, "memory", memory_limit_of);
    return limit > LONG_MAX / 2 ? SIZE_MAX
                                : (size_t)limit; // cgroup v1 shows no limit as a huge one
}

static size_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX
                                                                          : limit.rlim_cur;
}

wk_memory_sizes wk_memory_limits(void) {
    static atomic_size_t of_group; // read once, since it takes many files
    if (!of_group) of_group = wk_group_memory_limit("");
    return (wk_memory_sizes){soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA), of_group};
}

wk_memory_sizes wk_memory_in_use(void) {
    enum { SIZE, RESIDENT, SHARED, TEXT, LIBRARIES, DATA, FIELDS };
    long pages[FIELDS];
    read_numbers("/proc/self", "statm", pages, FIELDS);
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (wk_memory_sizes){(size_t)pages[SIZE] * page, (size_t)pages[DATA] * page,
                             (size_t)(pages[RESIDENT] - pages[SHARED]) * page};
}

int wk_usable_processors(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                : CPU_COUNT(&allowed);
    long quota = group_limit("", "cpu", cpu_quota_of);
    return count < 1 ? 1 : (int)(quota < count ? quota : count);
}

#else

size_t wk_group_memory_limit(const char *root) {
    (void)root;
    return SIZE_MAX;
}

wk_memory_sizes wk_memory_limits(void) { return (wk_memory_sizes){SIZE_MAX, SIZE_MAX, SIZE_MAX}; }
wk_memory_sizes wk_memory_in_use(void) { return (wk_memory_sizes){0}; }

int wk_usable_processors(void) {
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : (int)count;
}

#endif

#if defined(__x86_64__)

static bool has_all(unsigned features, unsigned wanted) { return (features & wanted) == wanted; }

bool wk_processor_runs(const char *isa) {
    if (!strcmp(isa, "portable")) return true;
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d)) return false;
    if (!strcmp(isa, "pclmul")) return has_all(c, bit_PCLMUL);
    if (!has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return false;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0)); // the registers that the system preserves
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2)) return false;

    if (!strcmp(isa, "avx2")) return has_all(saved, SAVES_YMM);
    if (!has_all(saved, SAVES_ZMM) ||
        !has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
        return false;
    if (!strcmp(isa, "avx512")) return true;
    if (!strcmp(isa, "avx512_vnni")) return has_all(c, bit_AVX512VNNI);
    return !strcmp(isa, "avx512_bf16") && __get_cpuid_count(7, 1, &a, &b, &c, &d) &&
           has_all(a, bit_AVX512BF16);
}

#elif defined(__aarch64__)

bool wk_processor_runs(const char *isa) {
#if defined(__linux__) // every Mac on Arm has it
    if (!strcmp(isa, "neon_dotprod") && !(getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) return false;
#endif
    return !strcmp(isa, "portable") || !strcmp(isa, "neon") || !strcmp(isa, "neon_dotprod");
}

#else

bool wk_processor_runs(const char *isa) { return !strcmp(isa, "portable"); }

#endif

void *wk_map_pages(size_t size) {
    char *mapped =
        mmap(NULL, size + WK_HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;

    size_t before = -(uintptr_t)mapped % WK_HUGE_PAGE;
    if (before) munmap(mapped, before);
    munmap(mapped + before + size, WK_HUGE_PAGE - before);
#if defined(MADV_HUGEPAGE)
    madvise(mapped + before, size, MADV_HUGEPAGE);
#endif
    return mapped + before;
}

void wk_unmap_pages(void *pages, size_t size) { munmap(pages, size); }

int64_t wk_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}
