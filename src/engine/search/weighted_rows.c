// Resamples a series' points by importance, and evaluates the other members of their rows.
#include "engine/search/weighted_rows.h"

#include <math.h>

static double get_value(const SearchSample *sample, size_t series, PointIndex point) {
    return search_sample_get_columns(sample, point)[series];
}

static bool is_in_tail(const Tail *tails, double value) {
    return value > tails[TAIL_UPPER].start || -value > tails[TAIL_LOWER].start;
}

// Returns a weighted sample of the whole space, as an array of WeightedPoint: the base points
// between the tails, of which it writes the number, and then the tails' points.
static GArray *list_points(const SearchSample *sample, size_t series, const Tail *tails,
                           size_t *body_count) {
    GArray *points = g_array_new(false, false, sizeof(WeightedPoint));
    for (PointIndex i = 0; i < sample->base_count; i++) {
        double value = get_value(sample, series, i);
        if (!isnan(value) && !is_in_tail(tails, value))
            g_array_append_vals(points, &(WeightedPoint){i, 1 / (double)sample->base_count}, 1);
    }
    *body_count = points->len;
    for (const Tail *tail = tails; tail < tails + TAIL_SIDE_COUNT; tail++)
        for (const TailPoint *point = tail->points; point < tail->points + tail->point_count;
             point++)
            g_array_append_vals(points, &(WeightedPoint){point->point, point->weight}, 1);
    return points;
}

// Draws `count` points by systematic resampling. Equal shares go to the probability, to the squared
// deviation, and to the deviation in the tails. Returns null if there is no point to draw.
static WeightedPoint *resample_points(SearchSample *sample, size_t series, const Tail *tails,
                                      size_t count, Arena *arena) {
    size_t body_count;
    g_autoptr(GArray) list = list_points(sample, series, tails, &body_count);
    const WeightedPoint *points = (const WeightedPoint *)list->data;
    if (body_count == 0)
        return nullptr;
    double mean = 0, largest = 0, totals[3] = {}, share_count = 0;
    for (size_t i = 0; i < body_count; i++)
        mean += get_value(sample, series, points[i].point) / (double)body_count;
    for (size_t i = 0; i < list->len; i++)
        largest = fmax(largest, fabs(get_value(sample, series, points[i].point) - mean));
    double (*shares)[3] = arena_allocate(arena, list->len, sizeof *shares);
    for (size_t i = 0; i < list->len; i++) {
        double deviation =
            largest > 0 ? fabs(get_value(sample, series, points[i].point) - mean) / largest : 0;
        const double factors[] = {1, deviation * deviation, i < body_count ? 0 : deviation};
        for (size_t k = 0; k < 3; k++)
            totals[k] += shares[i][k] = points[i].weight * factors[k];
    }
    for (size_t k = 0; k < 3; k++)
        share_count += totals[k] > 0;
    WeightedPoint *drawn = ARENA_NEW(arena, WeightedPoint, count);
    double position = search_sample_draw_uniform(sample);
    for (size_t i = 0, drawn_count = 0; i < list->len; i++) {
        double expected_count = 0;
        for (size_t k = 0; k < 3; k++)
            expected_count +=
                totals[k] > 0 ? (double)count / share_count * shares[i][k] / totals[k] : 0;
        position += expected_count;
        while (position >= 1 && drawn_count < count) {
            drawn[drawn_count++] =
                (WeightedPoint){points[i].point, points[i].weight / expected_count};
            position--;
        }
    }
    return drawn;
}

static WeightedRows allocate_rows(size_t count, size_t member_count, Arena *arena) {
    return (WeightedRows){count, member_count, ARENA_NEW(arena, double, count),
                          ARENA_NEW(arena, double, count *member_count)};
}

// Evaluates `points`, one per row, and stores `series` as their `member`.
static void evaluate_member(SearchSample *sample, size_t series, const double *points,
                            size_t member, WeightedRows *rows) {
    g_autofree double *columns = g_new(double, rows->count * sample->width);
    search_sample_evaluate(sample, points, rows->count, columns);
    for (size_t i = 0; i < rows->count; i++)
        rows->members[i * rows->member_count + member] = columns[i * sample->width + series];
}

static double mirror_score(Mirror mirror, double score) {
    if (mirror != MIRROR_HALF_SHIFT)
        return mirror == MIRROR_REFLECT ? -score : score;
    double shifted = score_to_probability(score) + (score < 0 ? 0.5 : -0.5);
    return probability_to_score(CLAMP(shifted, 0x1p-53, 1 - 0x1p-53));
}

WeightedRows weighted_rows_draw_pairs(SearchSample *sample, size_t series, const Tail *tails,
                                      const MirrorMap *mirrors, size_t count, Arena *arena) {
    const WeightedPoint *drawn = resample_points(sample, series, tails, count, arena);
    if (!drawn)
        return (WeightedRows){};
    WeightedRows rows = allocate_rows(count, 2, arena);
    g_autofree double *images = g_new(double, count * sample->dimension);
    for (uint32_t j = 0; j < sample->dimension; j++) {
        Mirror mirror = mirrors ? mirror_map_find(mirrors, j) : MIRROR_REFLECT;
        for (size_t i = 0; i < count; i++)
            images[i * sample->dimension + j] =
                mirror_score(mirror, search_sample_get_point(sample, drawn[i].point)[j]);
    }
    evaluate_member(sample, series, images, 1, &rows);
    // A pair with one member in a tail is represented by that member, in both orders.
    for (size_t i = 0; i < count; i++) {
        double *members = rows.members + 2 * i;
        members[0] = get_value(sample, series, drawn[i].point);
        rows.weights[i] =
            drawn[i].weight * (1 + is_in_tail(tails, members[0]) - is_in_tail(tails, members[1]));
    }
    return rows;
}

WeightedRows weighted_rows_draw_pick_freeze(SearchSample *sample, size_t series, const Tail *tails,
                                            MemberSelector *selector, const void *context,
                                            size_t member_count, size_t count, Arena *arena) {
    const WeightedPoint *first = resample_points(sample, series, tails, count, arena);
    WeightedPoint *second = resample_points(sample, series, tails, count, arena);
    if (!first)
        return (WeightedRows){};
    WeightedRows rows = allocate_rows(count, member_count, arena);
    for (size_t i = 0; i < count; i++) {
        WeightedPoint *chosen = &second[i + search_sample_draw_index(sample, count - i)],
                      point = *chosen;
        *chosen = second[i];
        second[i] = point;
        rows.weights[i] = first[i].weight * second[i].weight * (double)count;
        rows.members[i * member_count] = get_value(sample, series, first[i].point);
        rows.members[i * member_count + 1] = get_value(sample, series, second[i].point);
    }
    g_autofree double *mixtures = g_new(double, count * sample->dimension);
    for (unsigned member = 2; member < member_count; member++) {
        for (uint32_t j = 0; j < sample->dimension; j++) {
            const WeightedPoint *source = selector(context, member, j) ? second : first;
            for (size_t i = 0; i < count; i++)
                mixtures[i * sample->dimension + j] =
                    search_sample_get_point(sample, source[i].point)[j];
        }
        evaluate_member(sample, series, mixtures, member, &rows);
    }
    return rows;
}

SeriesFinding weighted_rows_analyze(const WeightedRows *rows, RowSeries *function,
                                    const void *context, const Tail *tails, RunScale scale,
                                    double mcse) {
    g_autofree WeightedValue *values = g_new(WeightedValue, rows->count + 1);
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        values[count] = (WeightedValue){function(context, rows->members + i * rows->member_count),
                                        rows->weights[i]};
        count += isfinite(values[count].value) && values[count].weight > 0;
    }
    double bound_factor = 1.5; // for the resampling alone
    for (const Tail *tail = tails; tail < tails + TAIL_SIDE_COUNT; tail++)
        if (tail->finding.mass > 0)
            bound_factor = fmax(bound_factor, tail->finding.mass_bound / tail->finding.mass);
    SeriesFinding finding = {};
    for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++)
        finding.tails[side] = tail_analyze_rows(values, count, side, scale, mcse, bound_factor);
    return finding;
}
