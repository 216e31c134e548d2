// Lists candidate goals by purpose, and pools consecutive candidates of a purpose to fit the
// budget.
#include "engine/search/goal.h"

#include <math.h>

// A side of a branch is rare, or uncommon, if at most this fraction of the base points is on it.
constexpr double RARE_FRACTION = 1. / 32;
constexpr double UNCOMMON_FRACTION = 1. / 4;
// An exponent with a smaller sd amplifies by less than 40 within the search's reach. One with a
// larger sd may be that of a steep sigmoid.
constexpr double MIN_EXPONENT_SD = 0.5;
constexpr double MIN_STEEP_EXPONENT_SD = 4;
// The standardized distance of a plateau, which puts it behind every margin that has a slope.
constexpr double PLATEAU_DISTANCE = 16;

enum { SIGNATURE_POINT_COUNT = 64, MAX_JOINT_TERM_COUNT = 8, MAX_COMMON_GOAL_COUNT = 1 };

typedef enum {
    PURPOSE_SERIES_HIGH,
    PURPOSE_SERIES_LOW,
    PURPOSE_RARE_SIDE,   // beyond a branch that the base points rarely take
    PURPOSE_RARE_ZERO,   // on such a branch
    PURPOSE_POLE,        // also the center of a steep sigmoid
    PURPOSE_SLAB,        // on a branch that nearly coincides with another
    PURPOSE_COMMON_ZERO, // on any other branch, which alone can hide nothing
    PURPOSE_MARGIN_HIGH,
    PURPOSE_MARGIN_LOW,
    PURPOSE_CONJUNCTION,
    PURPOSE_JOINT_TAILS,
    PURPOSE_COUNT,
} GoalPurpose;

static const Goal GOAL_BY_PURPOSE[PURPOSE_COUNT] = {
    [PURPOSE_SERIES_HIGH] = {.kind = GOAL_ANY, .effort = 1, .is_shallow = true},
    [PURPOSE_SERIES_LOW] = {.kind = GOAL_ANY, .effort = 1, .is_shallow = true},
    [PURPOSE_RARE_SIDE] = {.kind = GOAL_ANY, .effort = 3, .is_branch = true},
    [PURPOSE_RARE_ZERO] = {.kind = GOAL_ZERO, .effort = 1},
    [PURPOSE_POLE] = {.kind = GOAL_ZERO, .effort = 2},
    [PURPOSE_SLAB] = {.kind = GOAL_ZERO, .effort = 2},
    [PURPOSE_COMMON_ZERO] = {.kind = GOAL_ZERO, .effort = 1, .is_shallow = true},
    [PURPOSE_MARGIN_HIGH] = {.kind = GOAL_ANY, .effort = 2},
    [PURPOSE_MARGIN_LOW] = {.kind = GOAL_ANY, .effort = 1},
    [PURPOSE_CONJUNCTION] = {.kind = GOAL_COUNT, .effort = 8, .is_branch = true},
    [PURPOSE_JOINT_TAILS] = {.kind = GOAL_ALL, .effort = 4},
};

static double get_count_distance(const Goal *goal, const double *columns) {
    double count = 0, least = INFINITY, last_executed = INFINITY;
    for (const GoalTerm *term = goal->terms; term < goal->terms + goal->term_count; term++) {
        double x = columns[term->column] * term->scale;
        if (term->is_conditional) { // a loop stops at the margin that it executed last
            count += isnan(x) != 0;
            last_executed = isnan(x) ? last_executed : fabs(x);
            continue;
        }
        count += !(x < 0);
        least = x > 0 && x < least ? x : least;
    }
    return count + (count == 0 ? 0 : 1 - 1 / (1 + fmin(least, last_executed)));
}

double goal_get_distance(const Goal *goal, const double *columns) {
    if (goal->kind == GOAL_COUNT)
        return get_count_distance(goal, columns);
    double least = INFINITY, sign = goal->kind == GOAL_ALL ? -1 : 1;
    for (const GoalTerm *term = goal->terms; term < goal->terms + goal->term_count; term++) {
        double x = (columns[term->column] - term->center) * term->scale;
        x = goal->kind == GOAL_ZERO ? fabs(x) : sign * x;
        least = x < least ? x : least;
    }
    return least == INFINITY ? INFINITY : sign * least;
}

// One column over the base points.
typedef struct {
    double mean, scale;   // 1 / scale is the mean absolute deviation, as a normal's sd
    double common_sign;   // 1 or -1
    double rare_fraction; // of the points that have the other sign
    double executed_fraction;
    bool has_plateau;   // it often has the same value
    uint64_t signature; // which of the first points have the other sign
} ColumnSummary;

static ColumnSummary summarize_column(const SearchSample *sample, size_t column) {
    const double *values = search_sample_get_columns(sample, 0) + column;
    size_t width = sample->width, count = 0, negative_count = 0, tie_count = 0;
    double mean = 0, deviation = 0, base_count = (double)sample->base_count;
    uint64_t signature = 0;
    for (size_t i = 0; i < sample->base_count; i++) {
        double value = values[i * width];
        if (!isfinite(value))
            continue;
        count++;
        mean += value / base_count;
        negative_count += value < 0;
        tie_count += i > 0 && value == values[(i - 1) * width];
        signature |= i < SIGNATURE_POINT_COUNT ? (uint64_t)(value < 0) << i : 0;
    }
    if (count == 0)
        return (ColumnSummary){.scale = 1, .common_sign = 1};
    mean *= base_count / (double)count;
    for (size_t i = 0; i < sample->base_count; i++)
        deviation +=
            isfinite(values[i * width]) ? fabs(values[i * width] - mean) / (double)count : 0;
    bool has_plateau = 4 * tie_count >= count, is_negative = 2 * negative_count > count;
    double scale = has_plateau ? PLATEAU_DISTANCE / fmax(fabs(mean), deviation) : 0.8 / deviation;
    return (ColumnSummary){
        .mean = mean,
        .scale = isfinite(scale) && scale > 0 ? scale : 1,
        .common_sign = is_negative ? -1 : 1,
        .rare_fraction = (double)MIN(negative_count, count - negative_count) / (double)count,
        .executed_fraction = (double)count / base_count,
        .has_plateau = has_plateau,
        .signature = signature & 1 ? ~signature : signature,
    };
}

typedef struct {
    const SearchSample *sample;
    const GraphStructure *structure;
    const ColumnSummary *summaries; // per column
    // Per purpose: the terms of its candidates, and the number of terms before each candidate.
    GArray *terms[PURPOSE_COUNT], *starts[PURPOSE_COUNT];
} GoalCandidates;

static void add_candidate(GoalCandidates *candidates, GoalPurpose purpose, const GoalTerm *terms,
                          size_t count) {
    g_array_append_val(candidates->starts[purpose], candidates->terms[purpose]->len);
    g_array_append_vals(candidates->terms[purpose], terms, (guint)count);
}

// Returns a term that falls as `column` rises if `direction` is 1, and as it falls if that is -1.
static GoalTerm make_tail_term(const GoalCandidates *candidates, size_t column, double direction) {
    const ColumnSummary *summary = &candidates->summaries[column];
    return (GoalTerm){(uint32_t)column, false, summary->mean, -direction * summary->scale};
}

// Returns a term that is negative on the rare side of the margin in `column`.
static GoalTerm make_branch_term(const GoalCandidates *candidates, size_t column) {
    const ColumnSummary *summary = &candidates->summaries[column];
    return (GoalTerm){(uint32_t)column, false, 0, summary->common_sign * summary->scale};
}

static void add_single(GoalCandidates *candidates, GoalPurpose purpose, GoalTerm term) {
    add_candidate(candidates, purpose, &term, 1);
}

static const ScoreMargin *get_margin(const GoalCandidates *candidates, size_t column) {
    return &candidates->sample->info->margins[column - candidates->sample->series_count];
}

static bool is_branch(const GoalCandidates *candidates, size_t column) {
    MarginKind kind = get_margin(candidates, column)->kind;
    return kind == MARGIN_JUMP || kind == MARGIN_KINK;
}

static bool is_steep_exponent(const GoalCandidates *candidates, size_t column) {
    return get_margin(candidates, column)->kind == MARGIN_EXPONENT &&
           candidates->summaries[column].scale * MIN_STEEP_EXPONENT_SD < 1;
}

// Returns a table from each signature to the number of branches that have it.
static GHashTable *count_signatures(const GoalCandidates *candidates) {
    GHashTable *counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    const SearchSample *sample = candidates->sample;
    for (size_t column = sample->series_count; column < sample->width; column++) {
        void *key = (void *)&candidates->summaries[column].signature;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, key));
        g_hash_table_insert(counts, key, GSIZE_TO_POINTER(count + is_branch(candidates, column)));
    }
    return counts;
}

static void add_branch_candidates(GoalCandidates *candidates, size_t column,
                                  GHashTable *signature_counts) {
    const ColumnSummary *summary = &candidates->summaries[column];
    GoalTerm term = make_branch_term(candidates, column);
    if (summary->rare_fraction <= RARE_FRACTION) {
        add_single(candidates, PURPOSE_RARE_SIDE, term);
        add_single(candidates, PURPOSE_RARE_ZERO, term);
        return;
    }
    bool has_twin =
        GPOINTER_TO_SIZE(g_hash_table_lookup(signature_counts, &summary->signature)) > 1;
    add_single(candidates, has_twin ? PURPOSE_SLAB : PURPOSE_COMMON_ZERO, term);
}

static void add_margin_candidates(GoalCandidates *candidates) {
    g_autoptr(GHashTable) signature_counts = count_signatures(candidates);
    const SearchSample *sample = candidates->sample;
    for (size_t column = sample->series_count; column < sample->width; column++) {
        MarginKind kind = get_margin(candidates, column)->kind;
        if (is_branch(candidates, column))
            add_branch_candidates(candidates, column, signature_counts);
        if (kind == MARGIN_POLE || is_steep_exponent(candidates, column))
            add_single(candidates, PURPOSE_POLE, make_branch_term(candidates, column));
        if (kind == MARGIN_TAIL || kind == MARGIN_STEPS ||
            (kind == MARGIN_EXPONENT &&
             candidates->summaries[column].scale * MIN_EXPONENT_SD < 1)) {
            add_single(candidates, PURPOSE_MARGIN_HIGH, make_tail_term(candidates, column, 1));
            add_single(candidates, PURPOSE_MARGIN_LOW, make_tail_term(candidates, column, -1));
        }
    }
}

static SiteSet get_site(const GoalCandidates *candidates, size_t column) {
    return graph_structure_get_site(candidates->structure, get_margin(candidates, column)->branch);
}

// A margin on a plateau gives no direction, so the margins that feed it join its set.
static SiteSet add_plateau_causes(const GoalCandidates *candidates, SiteSet set) {
    const SearchSample *sample = candidates->sample;
    for (size_t column = sample->width; column-- > sample->series_count;)
        if (candidates->summaries[column].has_plateau && set & get_site(candidates, column))
            set |= graph_structure_get_upstream(candidates->structure,
                                                get_margin(candidates, column)->branch);
    return set;
}

// Returns whether the margin in `column` has an uncommon side, or is not usually executed.
static bool is_condition(const GoalCandidates *candidates, size_t column) {
    const ColumnSummary *summary = &candidates->summaries[column];
    return (is_branch(candidates, column) || is_steep_exponent(candidates, column)) &&
           (summary->rare_fraction <= UNCOMMON_FRACTION ||
            summary->executed_fraction <= UNCOMMON_FRACTION);
}

static void add_set_candidates(GoalCandidates *candidates, SiteSet set) {
    g_autoptr(GArray) conditions = g_array_new(false, false, sizeof(GoalTerm));
    g_autoptr(GArray) tails = g_array_new(false, false, sizeof(GoalTerm));
    const SearchSample *sample = candidates->sample;
    bool has_steps = false; // whose margins have no zero to count
    for (size_t column = sample->series_count; column < sample->width; column++) {
        const ColumnSummary *summary = &candidates->summaries[column];
        if (!(set & get_site(candidates, column)))
            continue;
        bool is_steps = get_margin(candidates, column)->kind == MARGIN_STEPS;
        has_steps |= is_steps;
        GoalTerm tail = make_tail_term(candidates, column, is_steps ? 1 : -summary->common_sign);
        if (is_steps || (is_condition(candidates, column) && !summary->has_plateau))
            g_array_append_val(tails, tail);
        if (!is_condition(candidates, column))
            continue;
        GoalTerm term = make_branch_term(candidates, column);
        term.is_conditional = summary->executed_fraction <= UNCOMMON_FRACTION;
        g_array_append_val(conditions, term);
    }
    if (conditions->len > 1)
        add_candidate(candidates, PURPOSE_CONJUNCTION, (GoalTerm *)conditions->data,
                      conditions->len);
    if (has_steps && tails->len > 1 && tails->len <= MAX_JOINT_TERM_COUNT)
        add_candidate(candidates, PURPOSE_JOINT_TAILS, (GoalTerm *)tails->data, tails->len);
}

// Returns whether a goal for `other` passes through the region of `set`, as a longer product does.
static bool is_covered_by(SiteSet set, SiteSet other) {
    return (set & ~other) == 0 && __builtin_popcountll(other & ~set) <= 2;
}

static void add_conjunction_candidates(GoalCandidates *candidates) {
    const SearchSample *sample = candidates->sample;
    g_autoptr(GArray) sets =
        g_array_copy((GArray *)graph_structure_get_conjunctions(candidates->structure));
    SiteSet relevant = 0, plateaus = 0;
    for (size_t column = sample->series_count; column < sample->width; column++) {
        SiteSet site = get_site(candidates, column);
        if (is_condition(candidates, column) ||
            get_margin(candidates, column)->kind == MARGIN_STEPS)
            relevant |= site;
        if (candidates->summaries[column].has_plateau && !(plateaus & site)) {
            plateaus |= site;
            g_array_append_val(sets, site);
        }
    }
    SiteSet *items = (SiteSet *)sets->data;
    for (size_t i = 0; i < sets->len; i++)
        items[i] =
            (items[i] & plateaus ? add_plateau_causes(candidates, items[i]) : items[i]) & relevant;
    for (size_t i = 0; i < sets->len; i++) {
        bool is_covered = items[i] == 0;
        for (size_t j = 0; j < sets->len && !is_covered; j++)
            is_covered = (j > i || items[j] != items[i]) && is_covered_by(items[i], items[j]);
        if (!is_covered)
            add_set_candidates(candidates, items[i]);
    }
}

// Returns the goals that `purpose` gets if the others get up to `limit` each.
static size_t count_goals(const GoalCandidates *candidates, GoalPurpose purpose, size_t limit) {
    // Thin regions beside a rare branch are less common than thick ones beyond it.
    size_t share = purpose == PURPOSE_COMMON_ZERO ? MAX_COMMON_GOAL_COUNT
                   : purpose == PURPOSE_RARE_ZERO ? (limit + 3) / 4
                                                  : limit;
    return MIN(candidates->starts[purpose]->len, share);
}

static size_t find_goal_limit(const GoalCandidates *candidates, size_t max_count) {
    for (size_t limit = 4 * max_count; limit > 1; limit--) {
        size_t total = 0;
        for (GoalPurpose purpose = 0; purpose < PURPOSE_COUNT; purpose++)
            total += count_goals(candidates, purpose, limit);
        if (total <= max_count)
            return limit;
    }
    return 1;
}

// Appends `goal_count` goals that together hold the candidates of `purpose`.
static void pool_candidates(const GoalCandidates *candidates, GoalPurpose purpose,
                            size_t goal_count, GArray *goals, Arena *arena) {
    const GArray *terms = candidates->terms[purpose], *starts = candidates->starts[purpose];
    for (size_t i = 0; i < goal_count; i++) {
        size_t next = (i + 1) * starts->len / goal_count;
        size_t first = g_array_index(starts, guint, i * starts->len / goal_count);
        size_t count =
            (next < starts->len ? g_array_index(starts, guint, next) : terms->len) - first;
        Goal goal = GOAL_BY_PURPOSE[purpose];
        goal.terms =
            arena_copy(arena, &g_array_index(terms, GoalTerm, first), count, sizeof(GoalTerm));
        goal.term_count = count;
        g_array_append_val(goals, goal);
    }
}

GArray *goals_choose(SearchSample *sample, const GraphStructure *structure, size_t max_count,
                     Arena *arena) {
    g_autofree ColumnSummary *summaries = g_new(ColumnSummary, sample->width);
    for (size_t column = 0; column < sample->width; column++)
        summaries[column] = summarize_column(sample, column);
    GoalCandidates candidates = {.sample = sample, .structure = structure, .summaries = summaries};
    for (GoalPurpose purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        candidates.terms[purpose] = g_array_new(false, false, sizeof(GoalTerm));
        candidates.starts[purpose] = g_array_new(false, false, sizeof(guint));
    }
    for (size_t column = 0; column < sample->series_count; column++) {
        add_single(&candidates, PURPOSE_SERIES_HIGH, make_tail_term(&candidates, column, 1));
        add_single(&candidates, PURPOSE_SERIES_LOW, make_tail_term(&candidates, column, -1));
    }
    add_margin_candidates(&candidates);
    add_conjunction_candidates(&candidates);

    GArray *goals = g_array_new(false, false, sizeof(Goal));
    size_t limit = find_goal_limit(&candidates, max_count);
    for (GoalPurpose purpose = 0; purpose < PURPOSE_COUNT; purpose++)
        pool_candidates(&candidates, purpose, count_goals(&candidates, purpose, limit), goals,
                        arena);
    for (GoalPurpose purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        g_array_unref(candidates.terms[purpose]);
        g_array_unref(candidates.starts[purpose]);
    }
    return goals;
}
