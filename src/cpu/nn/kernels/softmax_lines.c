/** softmax of lines that are dense in memory. */
#include "cpu/nn/kernels/softmax.h"

typedef struct {
    const stored *x;
    stored *y;
    T *powers;
    T peak, factor;
    bool takes_log;
} line;

WK_INLINE vec peaks_by_lane(const stored *x, int64_t i, int64_t end) {
    vec lowest = splat(-INFINITY), peaks[] = {lowest, lowest, lowest, lowest};
    for (; i + 4 * (int64_t)LANES <= end; i += 4 * (int64_t)LANES)
        for (int64_t v = 0; v < 4; v++) peaks[v] = vmax(peaks[v], vread(x + i + v * LANES));
    vec peak = vmax(vmax(peaks[0], peaks[1]), vmax(peaks[2], peaks[3]));
    for (; i + LANES <= end; i += LANES) peak = vmax(peak, vread(x + i));
    if (i < end)
        peak = vmax(peak, vselect(vfirst_lanes(end - i), vread_first(x + i, end - i), lowest));
    return peak;
}

WK_INLINE vec sums_by_lane(line l, int64_t i, int64_t end) {
    strip sums = {0};
    for (; i + LANES <= end; i += LANES) {
        prefetch_ahead(l.x + i, l.y + i);
        vec power = power_of(vread(l.x + i) - l.peak);
        if (l.powers) vstore(l.powers + i, power);
        add_next(&sums, power);
    }
    if (i < end) {
        mask present = vfirst_lanes(end - i);
        vec power = power_of(vselect(present, vread_first(l.x + i, end - i) - l.peak, splat(0)));
        if (l.powers) vstore_first(l.powers + i, power, end - i);
        add_next(&sums, vselect(present, power, splat(0)));
    }
    return folded(sums);
}

static wk_line_totals find_peak(const void *l, int64_t begin, int64_t end) {
    return (wk_line_totals){max_lane(peaks_by_lane(((const line *)l)->x, begin, end)), 0};
}

static wk_line_totals sum_powers(const void *l, int64_t begin, int64_t end) {
    return totals_of(sums_by_lane(*(const line *)l, begin, end), splat(0));
}

static wk_line_totals write_results(const void *argument, int64_t i, int64_t end) {
    const line l = *(const line *)argument;
    vec peak = splat(l.peak), factor = splat(l.factor);
    for (; i + LANES <= end; i += LANES)
        vwrite(l.y + i, result_of(l.x, l.powers, i, LANES, peak, factor, l.takes_log));
    if (i < end)
        vwrite_first(l.y + i, result_of(l.x, l.powers, i, end - i, peak, factor, l.takes_log),
                     end - i);
    return (wk_line_totals){0, 0};
}

WK_INLINE line line_at(const wk_lines_job *job, int64_t index, T *room) {
    int64_t at = index * job->length;
    return (line){(const stored *)job->input + at, (stored *)job->output + at,
                  job->takes_log ? NULL : room, .takes_log = job->takes_log};
}

static void softmax_of_long_line(const wk_lines_job *job, int64_t index) {
    line l =
        line_at(job, index, OUTPUT_HOLDS_POWERS ? (T *)job->output + index * job->length : NULL);
    l.peak = (T)wk_cpu_pass_by_blocks(job, find_peak, &l, true).first;
    T sum = (T)wk_cpu_pass_by_blocks(job, sum_powers, &l, false).first;
    l.factor = factor_for(splat(sum), job->takes_log)[0];
    wk_cpu_pass_by_blocks(job, write_results, &l, false);
}

/** Each step is a loop of its own, short enough for the processor to overlap the lines. */
static void softmax_of_group(const wk_lines_job *job, int64_t first, int64_t count) {
    T room[WK_LINE_BLOCK + MAX_IN_GROUP * LANES] __attribute__((aligned(WK_CACHE_LINE)));
    int64_t length = job->length, pitch = wk_divide_up(length, LANES) * LANES;
    line lines[MAX_IN_GROUP];
    vec by_lane[MAX_IN_GROUP];
    T factors[MAX_IN_GROUP] = {0};
    for (int64_t i = 0; i < count; i++) {
        lines[i] = line_at(job, first + i, room + i * pitch);
        by_lane[i] = peaks_by_lane(lines[i].x, 0, length);
    }
    for (int64_t i = 0; i < count; i++) lines[i].peak = max_lane(by_lane[i]);
    for (int64_t i = 0; i < count; i++) by_lane[i] = sums_by_lane(lines[i], 0, length);
    for (int64_t i = 0; i < count; i++) factors[i] = (T)totals_of(by_lane[i], splat(0)).first;
    for (int64_t i = 0; i < count; i += LANES)
        vstore(factors + i, factor_for(vload(factors + i), job->takes_log));
    for (int64_t i = 0; i < count; i++) {
        lines[i].factor = factors[i];
        write_results(&lines[i], 0, length);
    }
}

static void softmax_of_lines(void *argument, int64_t begin, int64_t end) {
    const wk_lines_job *job = argument;
    for (int64_t first = begin, group = lines_in_group(job); first < end; first += group)
        if (job->length > WK_LINE_BLOCK)
            softmax_of_long_line(job, first);
        else
            softmax_of_group(job, first, wk_imin(group, end - first));
}

void WK_REGISTER(wk_cpu_kernels *kernels) {
    kernels->nn->softmax_of_lines[WK_T_DTYPE] = softmax_of_lines;
}
