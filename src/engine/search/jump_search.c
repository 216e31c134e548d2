// Bisects segments between sampled points, first over the coordinates in which their ends differ,
// and then along the last one. A segment follows the sign of a margin or, for discrete draws, which
// have none, the larger change in the series.
#include "engine/search/jump_search.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"

// Nets whose variance includes a jump have an sd above this fraction of its size / net size.
constexpr double MIN_OBSERVED_SD_FRACTION = 1. / 3;
// A larger jump, relative to the range of the base points, is found as a tail.
constexpr double MAX_RELATIVE_SIZE = 2;
// A run that has no point in a region does not exclude this expected count.
constexpr double MAX_UNOBSERVED_COUNT = 3.3;

enum { SEGMENT_COUNT = 32, BISECTION_COUNT = 34, CONTEXT_COUNT = 16 };

constexpr size_t NO_GUIDE = SIZE_MAX;

typedef struct {
    double *points[2], *columns[2]; // of its ends, which differ only in coordinates [first, end)
    size_t first, end;
    size_t guide; // the column whose sign differs at the ends, or NO_GUIDE
} JumpSegment;

typedef struct {
    SearchSample *sample;
    Arena *arena;
    Interval *sizes; // per series: the jumps that it can hide; empty if there are none
    JumpSegment segments[SEGMENT_COUNT];
} JumpSearch;

static Interval find_hidden_sizes(const SearchSample *sample, size_t series, double net_size,
                                  double net_count) {
    double low = INFINITY, high = -INFINITY;
    for (PointIndex i = 0; i < sample->base_count; i++) {
        low = fmin(low, search_sample_get_columns(sample, i)[series]);
        high = fmax(high, search_sample_get_columns(sample, i)[series]);
    }
    double min_size =
        sample->series[series].mcse * sqrt(net_count) * net_size / MIN_OBSERVED_SD_FRACTION;
    return min_size < high - low ? (Interval){min_size, MAX_RELATIVE_SIZE * (high - low)}
                                 : (Interval){INFINITY, 0};
}

static bool crosses_zero(const double *a, const double *b, size_t column) {
    return (a[column] < 0) != (b[column] < 0);
}

// Returns the largest change of a series between the columns `a` and `b`, relative to its range.
static double measure_change(const JumpSearch *search, const double *a, const double *b) {
    double change = 0;
    for (size_t k = 0; k < search->sample->series_count; k++)
        if (search->sizes[k].high > 0)
            change = fmax(change, fabs(a[k] - b[k]) / search->sizes[k].high);
    return change;
}

// Starts segment `index` at a base point. If it has a `guide`, it ends at the first stored point
// beyond that margin; otherwise at another base point or, in turn, at any stored point.
static void start_segment(JumpSearch *search, size_t index, size_t guide) {
    SearchSample *sample = search->sample;
    size_t count = sample->columns->len / sample->width;
    PointIndex ends[] = {
        (PointIndex)index,
        (PointIndex)search_sample_draw_index(sample, index % 4 == 3 ? count : sample->base_count)};
    const double *start = search_sample_get_columns(sample, ends[0]);
    PointIndex other = 0;
    while (guide != NO_GUIDE && other < count &&
           !crosses_zero(start, search_sample_get_columns(sample, other), guide))
        other++;
    JumpSegment *segment = &search->segments[index];
    *segment = (JumpSegment){.end = sample->dimension, .guide = other < count ? guide : NO_GUIDE};
    ends[1] = segment->guide == NO_GUIDE ? ends[1] : other;
    for (size_t k = 0; k < 2; k++) {
        segment->points[k] = arena_copy(search->arena, search_sample_get_point(sample, ends[k]),
                                        sample->dimension, sizeof(double));
        segment->columns[k] = arena_copy(search->arena, search_sample_get_columns(sample, ends[k]),
                                         sample->width, sizeof(double));
    }
}

static void bisect_segments(JumpSearch *search, double *points, double *columns) {
    SearchSample *sample = search->sample;
    for (size_t i = 0; i < SEGMENT_COUNT; i++) {
        const JumpSegment *segment = &search->segments[i];
        double *point = memcpy(points + i * sample->dimension, segment->points[0],
                               sample->dimension * sizeof *points);
        size_t first = segment->first, count = (segment->end - first) / 2;
        if (count == 0)
            point[first] = (point[first] + segment->points[1][first]) / 2;
        memcpy(point + first, segment->points[1] + first, count * sizeof *point);
    }
    search_sample_evaluate(sample, points, SEGMENT_COUNT, columns);
    for (size_t i = 0; i < SEGMENT_COUNT; i++) {
        JumpSegment *segment = &search->segments[i];
        const double *middle = columns + i * sample->width;
        bool is_in_first_half = segment->guide != NO_GUIDE
                                    ? crosses_zero(segment->columns[0], middle, segment->guide)
                                    : measure_change(search, segment->columns[0], middle) >
                                          measure_change(search, middle, segment->columns[1]);
        memcpy(segment->points[is_in_first_half], points + i * sample->dimension,
               sample->dimension * sizeof *points);
        memcpy(segment->columns[is_in_first_half], middle, sample->width * sizeof *middle);
        if (segment->end - segment->first > 1)
            *(is_in_first_half ? &segment->end : &segment->first) =
                (segment->first + segment->end) / 2;
    }
}

static double get_position(const JumpSegment *segment, size_t end) {
    return segment->points[end][segment->first];
}

static bool is_new_jump(const JumpSearch *search, const JumpSegment *segment) {
    constexpr double TOLERANCE = 1e-7;
    if (segment->guide == NO_GUIDE &&
        measure_change(search, segment->columns[0], segment->columns[1]) < TOLERANCE)
        return false;
    for (const JumpSegment *other = search->segments; other < segment; other++)
        if (other->first == segment->first &&
            fabs(get_position(other, 0) - get_position(segment, 0)) < TOLERANCE)
            return false;
    return true;
}

// Crosses the jump of `segment` at several base points, since other inputs may switch it on. An
// oblique jump is not at the same position there, and so has the size 0.
static void measure_jump(JumpSearch *search, const JumpSegment *segment, double probability,
                         double *points, double *columns, SeriesFinding *findings) {
    SearchSample *sample = search->sample;
    for (size_t i = 0; i < 2 * CONTEXT_COUNT; i++) {
        double *point = memcpy(points + i * sample->dimension,
                               search_sample_get_point(sample, (PointIndex)(SEGMENT_COUNT + i / 2)),
                               sample->dimension * sizeof *points);
        point[segment->first] = get_position(segment, i % 2);
    }
    search_sample_evaluate(sample, points, 2 * CONTEXT_COUNT, columns);
    for (size_t k = 0; k < sample->series_count; k++) {
        double size = 0;
        for (size_t i = 0; i < 2 * CONTEXT_COUNT; i += 2)
            size = fmax(
                size, fabs(columns[i * sample->width + k] - columns[(i + 1) * sample->width + k]));
        if (size > search->sizes[k].low && size <= search->sizes[k].high) {
            findings[k].jump_size = fmax(findings[k].jump_size, size);
            findings[k].jump_error += size * probability;
        }
    }
}

// Returns the probability between the jump of `segment` and the nearest end of its stratum.
static double get_sliver_probability(const JumpSegment *segment, double net_size) {
    double position = score_to_probability(get_position(segment, 0)) * net_size;
    double width = fabs(score_to_probability(get_position(segment, 1)) * net_size - position);
    return (fabs(position - round(position)) - 2 * width) / net_size;
}

bool jump_search_run(SearchSample *sample, double net_size, double net_count,
                     SeriesFinding *findings) {
    static_assert(2 * CONTEXT_COUNT <= SEGMENT_COUNT);
    g_autoptr(Arena) arena = arena_new();
    JumpSearch search = {sample, arena, .sizes = ARENA_NEW(arena, Interval, sample->series_count)};
    size_t *guides = ARENA_NEW(arena, size_t, sample->info->margin_count + 1), guide_count = 0;
    bool has_steps = false, can_hide_jump = false;
    for (size_t j = 0; j < sample->info->margin_count; j++) {
        has_steps |= sample->info->margins[j].kind == MARGIN_STEPS;
        if (sample->info->margins[j].kind == MARGIN_JUMP)
            guides[guide_count++] = sample->series_count + j;
    }
    for (size_t k = 0; k < sample->series_count && (has_steps || guide_count); k++) {
        search.sizes[k] = find_hidden_sizes(sample, k, net_size, net_count);
        can_hide_jump |= search.sizes[k].high > 0;
    }
    size_t step_count =
        (sample->dimension > 1 ? g_bit_storage(sample->dimension - 1) : 0) + BISECTION_COUNT;
    if (!can_hide_jump || search_sample_count_remaining(sample) < SEGMENT_COUNT * step_count)
        return !can_hide_jump;

    size_t guided_count = MIN(guide_count, SEGMENT_COUNT / 2);
    for (size_t i = 0; i < SEGMENT_COUNT; i++)
        start_segment(&search, i,
                      i < guided_count ? guides[i * guide_count / guided_count] : NO_GUIDE);
    double *points = ARENA_NEW(arena, double, SEGMENT_COUNT * sample->dimension);
    double *columns = ARENA_NEW(arena, double, SEGMENT_COUNT * sample->width);
    for (size_t step = 0; step < step_count; step++)
        bisect_segments(&search, points, columns);
    for (const JumpSegment *segment = search.segments; segment < search.segments + SEGMENT_COUNT;
         segment++) {
        double probability = fmin(get_sliver_probability(segment, net_size),
                                  MAX_UNOBSERVED_COUNT / (net_size * net_count));
        if (probability > 0 && is_new_jump(&search, segment))
            measure_jump(&search, segment, probability, points, columns, findings);
    }
    return true;
}
