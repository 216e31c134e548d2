// Alternates between analyzing the tails and refining the runs that contribute to them.
#include "engine/search/refinement.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_ROUND_COUNT = 3, MIN_CHAIN_COUNT = 16, MAX_CHAIN_COUNT = 192 };

// A run is refined if its unsampled mass could reach this multiple of the error known so far, or
// its sampled part this multiple of that error's square.
constexpr double MIN_MASS_SIGNIFICANCE = 0.4;
constexpr double MIN_VARIANCE_SIGNIFICANCE = 1.5;
// The most by which a first run is assumed to err low. Every series has a tail that its own goal
// finds, so less is assumed there: what a model hides, the goal of a margin finds too.
constexpr double MAX_UNDERESTIMATE = 1e7;
constexpr double MAX_SERIES_UNDERESTIMATE = 3;

typedef struct {
    size_t run;
    double significance; // its estimate over the threshold; 0 if it needs no refinement
    size_t last_level;   // of the first run, that has much of the mass
} RefinementRequest;

static bool is_refined(const Search *search, size_t run) {
    return search->runs[run].points != search->first_runs[run].points;
}

// Raises the `requests`, one per run, to what `tail` needs of each. `error` is the MCSE plus part
// of the unsampled masses of the series.
static void request_runs(const Search *search, const Tail *tail, double error,
                         RefinementRequest *requests) {
    constexpr double NEGLIGIBLE_FRACTION = 0.03;
    for (size_t first = 0, end = 0; first < tail->point_count; first = end) {
        const TailPoint *start = &tail->points[first];
        const SubsetRun *run = &search->runs[start->run];
        double sums[MAX_SUBSET_LEVELS] = {}, total = 0;
        for (; end < tail->point_count && tail->points[end].run == start->run &&
               tail->points[end].is_unsampled == start->is_unsampled;
             end++) {
            const TailPoint *point = &tail->points[end];
            double excess = point->excess / error;
            sums[point->level] +=
                point->weight * excess *
                (point->is_unsampled ? 1 / MIN_MASS_SIGNIFICANCE
                                     : excess / search->scale.size / MIN_VARIANCE_SIGNIFICANCE);
        }
        size_t last_level = 0;
        for (size_t level = 0; level < run->level_count; level++) {
            total += sums[level];
            last_level = sums[level] > NEGLIGIBLE_FRACTION * total ? level : last_level;
        }
        // The run itself has sampled the rest of the tail, so only a gross error there matters.
        bool may_hide_mass = start->is_unsampled && !run->goal->is_shallow;
        double factor = fmin(get_bound_factor(start->log_variance),
                             may_hide_mass ? MAX_UNDERESTIMATE : MAX_SERIES_UNDERESTIMATE);
        if (!(total * factor >= 1) || is_refined(search, start->run))
            continue;
        RefinementRequest *request = &requests[start->run];
        request->significance = fmax(request->significance, total * sqrt(factor));
        request->last_level = MAX(request->last_level, last_level);
    }
}

static int compare_requests(const void *a, const void *b) {
    const RefinementRequest *x = a, *y = b;
    if (x->significance != y->significance)
        return x->significance < y->significance ? 1 : -1;
    return (x->run > y->run) - (x->run < y->run);
}

// Analyzes every tail, and writes one request per run, the most significant first.
static void analyze_tails(Search *search, RefinementRequest *requests) {
    size_t run_count = search->goals->len;
    for (size_t k = 0; k < run_count; k++)
        requests[k] = (RefinementRequest){.run = k};
    for (size_t series = 0; series < search->sample.series_count; series++) {
        double mcse = search->sample.series[series].mcse, error = mcse;
        for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++) {
            Tail *tail = &search->tails[series][side];
            g_free(tail->points);
            *tail = tail_analyze(&search->sample, search->runs, run_count, series, side,
                                 search->scale, mcse);
            error += tail->finding.mass / 4;
        }
        for (TailSide side = 0; side < TAIL_SIDE_COUNT; side++)
            request_runs(search, &search->tails[series][side], error, requests);
    }
    qsort(requests, run_count, sizeof *requests, compare_requests);
}

// Writes the runs for the leading `requests` that fit in `budget`, and returns their number. Each
// takes its share of the remaining significance, but at least a third of the remaining budget.
static size_t plan_runs(const Search *search, const RefinementRequest *requests, double budget,
                        SubsetRun *runs) {
    constexpr double CHAINS_PER_SIGNIFICANCE = 16;
    double total = 0;
    for (size_t k = 0; k < search->goals->len; k++)
        total += requests[k].significance;
    size_t count = 0;
    for (; count < search->goals->len && requests[count].significance > 0; count++) {
        const RefinementRequest *request = &requests[count];
        const SubsetRun *first = &search->first_runs[request->run];
        size_t level = MIN(request->last_level + 1, first->level_count - 1);
        double chain_cost = (double)(CHAIN_LENGTH * (level + 2));
        double share = fmax(request->significance / fmax(total, request->significance), 1. / 3);
        double chain_count =
            fmin(share * budget / chain_cost,
                 MIN_CHAIN_COUNT + CHAINS_PER_SIGNIFICANCE * request->significance);
        chain_count = floor(CLAMP(chain_count, MIN_CHAIN_COUNT, MAX_CHAIN_COUNT));
        if (chain_count * chain_cost > budget)
            break;
        runs[count] = (SubsetRun){first->goal, (size_t)chain_count, first->min_probability,
                                  .min_distance = first->levels[level].threshold};
        budget -= chain_count * chain_cost;
        total -= request->significance;
    }
    return count;
}

void search_refine_tails(Search *search, uint64_t max_evaluations) {
    constexpr double ROUND_BUDGET_FRACTION = 0.9;
    g_autofree RefinementRequest *requests = g_new(RefinementRequest, search->goals->len);
    g_autofree SubsetRun *runs = g_new(SubsetRun, search->goals->len);
    uint64_t end = search->sample.evaluation_count + max_evaluations;
    for (unsigned round = 0;; round++) {
        analyze_tails(search, requests);
        double budget =
            ROUND_BUDGET_FRACTION * fmin((double)end - (double)search->sample.evaluation_count,
                                         (double)search_sample_count_remaining(&search->sample));
        size_t count = round < MAX_ROUND_COUNT ? plan_runs(search, requests, budget, runs) : 0;
        if (count == 0)
            return;
        subset_simulation_run(&search->sample, runs, count);
        for (size_t k = 0; k < count; k++) {
            arena_adopt(search->arena, runs[k].points, (GDestroyNotify)g_array_unref);
            if (!runs[k].is_interrupted && runs[k].level_count > 1)
                search->runs[requests[k].run] = runs[k];
        }
    }
}
