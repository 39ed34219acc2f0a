#define _GNU_SOURCE      // sched_getaffinity, MADV_HUGEPAGE
#define _DARWIN_C_SOURCE // MAP_ANONYMOUS

#include "base/platform.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#if defined(__linux__)

enum { LINE_BYTES = 1024 };

/** The two numbers at the start of a file; 0 for each that is not there, or is "max". */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
    char path[2 * LINE_BYTES], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file)) line[0] = 0;
    if (file) fclose(file);
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
}

/** The CPU quota of one control group in processors, rounded up; INT_MAX if it has none. */
static long quota_of(const char *folder) {
    long quota[2], period[2];
    read_numbers(folder, "cpu.max", quota);
    if (quota[0] <= 0) { // version 1 keeps them in two files
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    }
    return quota[0] > 0 && quota[1] > 0 ? (quota[0] - 1) / quota[1] + 1 : INT_MAX;
}

/** The least quota of a group and its ancestors. */
static long quota_along(const char *mount, const char *group) {
    char folder[LINE_BYTES + 32];
    snprintf(folder, sizeof folder, "%s%s", mount, group);
    long least = quota_of(folder);
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
        *slash = 0;
        long quota = quota_of(folder);
        if (quota < least) least = quota;
    }
    return least;
}

static long cpu_quota(void) {
    long least = INT_MAX;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    for (char line[LINE_BYTES]; groups && fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = 0;
        const char *group = strchr(line, '/');
        bool unified = !strncmp(line, "0::", 3);
        if (!group || !(unified || strstr(line, ":cpu,") || strstr(line, ":cpu:"))) continue;
        long quota = quota_along(unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group);
        if (quota < least) least = quota;
    }
    if (groups) fclose(groups);
    return least;
}

int wk_usable_processors(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                                : CPU_COUNT(&allowed);
    long quota = cpu_quota();
    return count < 1 ? 1 : (int)(quota < count ? quota : count);
}

#else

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
