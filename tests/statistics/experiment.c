// Scores the coverage, diagnostics and bias of repeated runs.
#include "experiment.h"

#include <inttypes.h>

#include "unit/engine/jobs.h"

static Interval extract_quantity(const CoverageExperiment *experiment, const Estimate *output,
                                 double *estimate) {
    switch (experiment->quantity) {
    case QUANTITY_QUANTILE:
        *estimate = output->quantiles->estimate;
        return output->quantiles->interval;
    case QUANTITY_FIRST_INDEX:
        *estimate = output->sensitivity[experiment->input].first;
        return output->sensitivity[experiment->input].first_interval;
    case QUANTITY_TOTAL_INDEX:
        *estimate = output->sensitivity[experiment->input].total;
        return output->sensitivity[experiment->input].total_interval;
    default:
        *estimate = output->estimate;
        return output->interval;
    }
}

// Two diagnostics can be correct for a well-behaved model: pairs may increase the variance, and a
// target may be missed.
static bool has_false_alarm(const Result *result) {
    for (size_t i = 0; i < result->diagnostic_count; i++) {
        const char *code = result->diagnostics[i].code;
        bool is_paired_loss = strcmp(code, "worse_than_iid") == 0 && result->unit == UNIT_PAIR;
        if (!is_paired_loss && strcmp(code, "target_not_met") != 0)
            return true;
    }
    return false;
}

CoverageScore run_experiment(const CoverageExperiment *experiment, uint64_t first_seed,
                             int seed_count) {
    CoverageScore totals = {};
    double errors = 0, squares = 0;
    for (int i = 0; i < seed_count; i++) {
        g_autoptr(Outcome) outcome = RUN(
            "'model': '%s', 'seed': %" PRIu64 ", 'keep': 'summaries', %s%s%s", experiment->model,
            first_seed + i, experiment->method, experiment->extra_members ? ", " : "",
            experiment->extra_members ? experiment->extra_members : "");
        double estimate;
        Interval interval = extract_quantity(
            experiment, get_output(outcome, outcome->result->output_count - 1), &estimate);
        double half_width = (interval.high - interval.low) / 2;
        totals.covered += interval_contains(interval, experiment->true_value);
        totals.withheld += isnan(half_width) != 0;
        totals.flagged += has_false_alarm(outcome->result);
        totals.target_met += half_width <= experiment->target;
        errors += estimate - experiment->true_value;
        squares += (estimate - experiment->true_value) * (estimate - experiment->true_value);
    }
    double sd = sqrt((squares - errors * errors / seed_count) / (seed_count - 1));
    return (CoverageScore){
        .covered = totals.covered / seed_count,
        .withheld = totals.withheld / seed_count,
        .flagged = totals.flagged / seed_count,
        .target_met = totals.target_met / seed_count,
        .bias = errors == 0 ? 0 : errors / seed_count / sd,
    };
}
