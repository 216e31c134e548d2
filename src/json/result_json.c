// The `result` and `timings` members of a job document.
#include <math.h>

#include "json/documents.h"
#include "json/spec_json.h"
#include "json/writer.h"

void interval_to_json(GString *out, const char *key, Interval interval) {
    if (isfinite(interval.low) && isfinite(interval.high))
        json_write_numbers(out, key, (double[]){interval.low, interval.high}, 2);
    else
        json_write_raw(out, key, nullptr);
}

static void write_histogram(GString *out, const Histogram *histogram) {
    json_begin_object(out, "histogram");
    json_write_number(out, "low", histogram->low);
    json_write_number(out, "high", histogram->high);
    json_write_integers(out, "counts", histogram->counts, histogram->bin_count);
    json_write_integer(out, "below", histogram->below);
    json_write_integer(out, "above", histogram->above);
    json_end_object(out);
}

static void write_quantiles(GString *out, const char *key, const QuantileEstimate *quantiles,
                            size_t count) {
    json_begin_array(out, key);
    for (size_t i = 0; i < count; i++) {
        const QuantileEstimate *quantile = &quantiles[i];
        json_begin_object(out, nullptr);
        json_write_number(out, "p", quantile->p);
        json_write_number(out, "estimate", quantile->estimate);
        interval_to_json(out, "interval", quantile->interval);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_sensitivity(GString *out, const Estimate *output) {
    json_begin_array(out, "sensitivity");
    for (size_t i = 0; i < output->sensitivity_count; i++) {
        const SensitivityEstimate *index = &output->sensitivity[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "input", index->input);
        json_write_number(out, "first", index->first);
        json_write_number(out, "total", index->total);
        interval_to_json(out, "first_interval", index->first_interval);
        interval_to_json(out, "total_interval", index->total_interval);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_interactions(GString *out, const Estimate *output) {
    json_begin_array(out, "second_order");
    for (size_t i = 0; i < output->interaction_count; i++) {
        const InteractionEstimate *index = &output->interactions[i];
        json_begin_object(out, nullptr);
        json_write_strings(out, "inputs", index->inputs, G_N_ELEMENTS(index->inputs));
        json_write_number(out, "estimate", index->estimate);
        interval_to_json(out, "interval", index->interval);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_gradient(GString *out, const Estimate *output) {
    json_begin_array(out, "gradient");
    for (size_t i = 0; i < output->gradient_count; i++) {
        const DerivativeEstimate *derivative = &output->gradient[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "param", derivative->param);
        json_write_number(out, "estimate", derivative->estimate);
        json_write_number(out, "mcse", derivative->mcse);
        interval_to_json(out, "interval", derivative->interval);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_output(GString *out, const Estimate *output) {
    json_begin_object(out, nullptr);
    json_write_string(out, "name", output->name);
    json_write_number(out, "estimate", output->estimate);
    json_write_number(out, "mcse", output->mcse);
    interval_to_json(out, "interval", output->interval);
    json_write_integer(out, "df", output->df);
    json_write_bool(out, "exact", output->exact);
    json_write_number(out, "sd", output->sd);
    json_write_number(out, "variance_ratio", output->variance_ratio);
    json_write_number(out, "correlation", output->correlation);
    if (output->derived)
        json_write_number(out, "bias", output->bias);
    if (output->quantile_count > 0)
        write_quantiles(out, "quantiles", output->quantiles, output->quantile_count);
    if (output->shortfall_count > 0)
        write_quantiles(out, "expected_shortfall", output->shortfalls, output->shortfall_count);
    if (output->gradient_count > 0)
        write_gradient(out, output);
    if (output->sensitivity_count > 0)
        write_sensitivity(out, output);
    if (output->interaction_count > 0)
        write_interactions(out, output);
    if (output->histogram.bin_count > 0)
        write_histogram(out, &output->histogram);
    json_end_object(out);
}

static void write_outputs(GString *out, const Result *result) {
    size_t count = result->output_count;
    json_begin_array(out, "outputs");
    for (size_t i = 0; i < count; i++)
        write_output(out, &result->outputs[i]);
    json_end_array(out);
    json_write_array(out, "covariance", (Array){{2, {count, count}}, result->covariance});
}

static void write_level(GString *out, const PilotLevel *level) {
    json_begin_object(out, nullptr);
    json_write_integer(out, "points", level->points);
    json_write_integer(out, "evaluations", level->evaluations);
    json_write_number(out, "mcse", level->mcse);
    json_write_number(out, "variance_ratio", level->variance_ratio);
    interval_to_json(out, "variance_ratio_interval", level->variance_ratio_interval);
    json_end_object(out);
}

static void write_candidate(GString *out, const PilotCandidate *candidate) {
    json_begin_object(out, nullptr);
    json_write_string(out, "label", candidate->label);
    spec_to_json(out, "spec", candidate->spec);
    json_write_number(out, "variance_ratio", candidate->variance_ratio);
    interval_to_json(out, "variance_ratio_interval", candidate->variance_ratio_interval);
    json_write_number(out, "convergence", candidate->convergence);
    json_begin_array(out, "ladder");
    for (size_t i = 0; i < candidate->level_count; i++)
        write_level(out, &candidate->levels[i]);
    json_end_array(out);
    json_end_object(out);
}

static void write_pilot(GString *out, const PilotReport *pilot) {
    json_begin_object(out, "pilot");
    json_write_string(out, "output", pilot->output);
    json_begin_array(out, "candidates");
    for (size_t i = 0; i < pilot->candidate_count; i++)
        write_candidate(out, &pilot->candidates[i]);
    json_end_array(out);
    spec_to_json(out, "recommended", pilot->recommended);
    json_write_string(out, "reason", pilot->reason);
    json_end_object(out);
}

static void write_level_report(GString *out, const LevelReport *report) {
    json_write_number(out, "cost", report->cost);
    json_begin_array(out, "levels");
    for (const LevelRow *row = report->rows; row < report->rows + report->row_count; row++) {
        json_begin_object(out, nullptr);
        json_write_string(out, "name", row->name);
        json_write_number(out, "coefficient", row->coefficient);
        json_write_integer(out, "evaluations", row->evaluations);
        json_write_number(out, "estimate", row->estimate);
        json_write_number(out, "mcse", row->mcse);
        json_write_number(out, "cost_share", row->cost_share);
        json_write_number(out, "variance_share", row->variance_share);
        json_end_object(out);
    }
    json_end_array(out);
    json_begin_object(out, "level_difference");
    json_write_number(out, "estimate", report->difference);
    json_write_number(out, "mcse", report->difference_mcse);
    json_end_object(out);
}

static void write_diagnostics(GString *out, const Result *result) {
    json_begin_array(out, "diagnostics");
    for (size_t i = 0; i < result->diagnostic_count; i++) {
        const Diagnostic *diagnostic = &result->diagnostics[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "code", diagnostic->code);
        json_write_string(out, "output", diagnostic->output);
        json_write_string(out, "message", diagnostic->message);
        json_end_object(out);
    }
    json_end_array(out);
}

static void write_search(GString *out, const SearchReport *search) {
    static const char *const status_names[] = {"complete", "partial", "impossible"};
    json_begin_object(out, "search");
    json_write_string(out, "status", status_names[search->status]);
    json_write_integer(out, "evaluations", search->evaluations);
    json_write_number(out, "missed_probability", search->missed_probability);
    json_end_object(out);
}

void result_to_json(GString *out, const Result *result) {
    json_begin_object(out, nullptr);
    if (!result->pilot) {
        json_write_string(out, "unit", unit_kind_names[result->unit]);
        json_write_integer(out, "units", result->units);
    }
    json_write_integer(out, "evaluations", result->evaluations);
    json_write_integer(out, "attempts", result->attempts);
    json_write_integer(out, "failed_units", result->failed_units);
    write_search(out, &result->search);
    json_write_string(out, "digest", result->digest);
    if (result->pilot)
        write_pilot(out, result->pilot);
    else
        write_outputs(out, result);
    if (result->levels)
        write_level_report(out, result->levels);
    write_diagnostics(out, result);
    json_end_object(out);
}

void timings_to_json(GString *out, const PilotReport *pilot) {
    json_begin_object(out, nullptr);
    json_begin_array(out, "candidates");
    for (size_t i = 0; i < pilot->candidate_count; i++) {
        const PilotCandidate *candidate = &pilot->candidates[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "label", candidate->label);
        json_write_number(out, "nanoseconds", candidate->nanoseconds);
        json_write_number(out, "time_ratio", candidate->time_ratio);
        json_end_object(out);
    }
    json_end_array(out);
    json_end_object(out);
}
