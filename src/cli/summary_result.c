// Formats a job's result as tables: outputs, quantiles, gradients, Sobol' indices, pilot
// candidates and diagnostics.
#include <math.h>

#include "cli/number_format.h"
#include "cli/summary.h"
#include "cli/table.h"
#include "cli/terminal.h"

enum { MAX_UNROUNDED_DIGITS = 10 };

// An estimate and its interval, rounded to the same decimal position.
typedef struct {
    FormattedNumber value, interval;
} RoundedEstimate;

static double get_lower_bound(const Json *interval) {
    return json_get_number(json_get_first(interval));
}

static double get_upper_bound(const Json *interval) {
    return json_get_number(json_get_next(json_get_first(interval)));
}

// Rounds by `mcse`, or by the interval's width if that is much larger or `mcse` is NaN.
static RoundedEstimate round_estimate(double value, double mcse, const Json *interval) {
    double low = get_lower_bound(interval), high = get_upper_bound(interval);
    double error = isnan(mcse) ? (high - low) / 4 : fmax(mcse, (high - low) / 30);
    RoundedEstimate rounded = {format_to_error(value, error), format_interval(low, high, error)};
    if (!*rounded.interval.text)
        rounded.interval = (FormattedNumber){"none"};
    return rounded;
}

static RoundedEstimate round_output(const Json *output) {
    double estimate = get_number_member(output, "estimate");
    if (json_is_true(json_get_member(output, "exact")))
        return (RoundedEstimate){format_to_error(estimate, 0), {"exact"}};
    return round_estimate(estimate, get_number_member(output, "mcse"),
                          json_get_member(output, "interval"));
}

char *format_result_headline(const Json *job) {
    const Json *output = json_get_first(json_get_member(json_get_member(job, "result"), "outputs"));
    if (!output)
        return g_strdup("");
    RoundedEstimate rounded = round_output(output);
    bool has_diagnostics =
        json_get_first(json_get_member(json_get_member(job, "result"), "diagnostics"));
    return g_strdup_printf("%s %s%s", rounded.value.text,
                           json_get_member(output, "interval") ? rounded.interval.text
                                                               : "(no interval)",
                           has_diagnostics ? " !" : "");
}

static void append_table(GString *out, const Table *table) {
    g_string_append_c(out, '\n');
    table_append(out, table);
}

// An MCSE of 0 for an output that is not provably exact is shown as unknown.
static FormattedNumber format_standard_error(const Json *output) {
    double mcse = get_number_member(output, "mcse");
    if (mcse == 0 && !json_is_true(json_get_member(output, "exact")))
        return (FormattedNumber){"?"};
    return format_significant(mcse, 2);
}

static void append_outputs(GString *out, const Json *outputs, const char *interval_header) {
    g_autoptr(Table) table = table_new("lrrlrrr");
    TABLE_ROW(table, "output", "estimate", "std. error", interval_header, "variance/iid",
              "correlation", "bias");
    JSON_FOR_EACH (output, outputs) {
        RoundedEstimate rounded = round_output(output);
        TABLE_ROW(table, get_text_member(output, "name"), rounded.value.text,
                  format_standard_error(output).text, rounded.interval.text,
                  format_significant(get_number_member(output, "variance_ratio"), 2).text,
                  format_to_error(get_number_member(output, "correlation"), 0.01).text,
                  format_significant(get_number_member(output, "bias"), 2).text);
    }
    append_table(out, table);
}

static RoundedEstimate round_member(const Json *object, const char *value, const char *interval) {
    const Json *bounds = json_get_member(object, interval);
    RoundedEstimate rounded = round_estimate(get_number_member(object, value), NAN, bounds);
    if (!bounds)
        rounded.value = format_significant(get_number_member(object, value), 4);
    return rounded;
}

static bool is_short_decimal(double value) {
    return g_ascii_strtod(format_significant(value, MAX_UNROUNDED_DIGITS).text, nullptr) == value;
}

// A quantile and its bounds are values of the output. Short ones come from a discrete output, and
// are not rounded, because rounding could give a value that the output cannot take.
static RoundedEstimate round_quantile(const Json *quantile) {
    RoundedEstimate rounded = round_member(quantile, "estimate", "interval");
    const Json *bounds = json_get_member(quantile, "interval");
    double value = get_number_member(quantile, "estimate");
    double low = get_lower_bound(bounds), high = get_upper_bound(bounds);
    if (is_short_decimal(value))
        rounded.value = format_to_error(value, 0);
    if (is_short_decimal(low) && is_short_decimal(high))
        rounded.interval = format_interval(low, high, 0);
    return rounded;
}

// Appends the list `key` of each output, whose values are each a `noun`.
static void append_quantiles(GString *out, const Json *outputs, const char *key, const char *noun,
                             const char *interval_header) {
    g_autoptr(Table) table = table_new("llrl");
    TABLE_ROW(table, "output", "p", noun, interval_header);
    JSON_FOR_EACH (output, outputs) {
        JSON_FOR_EACH (quantile, json_get_member(output, key)) {
            RoundedEstimate rounded = round_quantile(quantile);
            TABLE_ROW(table, get_text_member(output, "name"),
                      format_to_error(get_number_member(quantile, "p"), 0).text, rounded.value.text,
                      rounded.interval.text);
        }
    }
    append_table(out, table);
}

static void append_sensitivity(GString *out, const Json *outputs, const char *interval_header) {
    g_autoptr(Table) table = table_new("llrlrl");
    TABLE_ROW(table, "output", "input", "first order", interval_header, "total", interval_header);
    JSON_FOR_EACH (output, outputs) {
        JSON_FOR_EACH (index, json_get_member(output, "sensitivity")) {
            RoundedEstimate first = round_member(index, "first", "first_interval");
            RoundedEstimate total = round_member(index, "total", "total_interval");
            TABLE_ROW(table, get_text_member(output, "name"), get_text_member(index, "input"),
                      first.value.text, first.interval.text, total.value.text, total.interval.text);
        }
    }
    append_table(out, table);
}

static void append_second_order(GString *out, const Json *outputs, const char *interval_header) {
    g_autoptr(Table) table = table_new("lllrl");
    TABLE_ROW(table, "output", "input", "with", "second order", interval_header);
    JSON_FOR_EACH (output, outputs) {
        JSON_FOR_EACH (index, json_get_member(output, "second_order")) {
            const Json *first = json_get_first(json_get_member(index, "inputs"));
            RoundedEstimate rounded = round_member(index, "estimate", "interval");
            TABLE_ROW(table, get_text_member(output, "name"), json_get_string(first),
                      json_get_string(json_get_next(first)), rounded.value.text,
                      rounded.interval.text);
        }
    }
    append_table(out, table);
}

static void append_gradient(GString *out, const Json *outputs, const char *interval_header) {
    g_autoptr(Table) table = table_new("llrrl");
    TABLE_ROW(table, "output", "param", "derivative", "std. error", interval_header);
    JSON_FOR_EACH (output, outputs) {
        JSON_FOR_EACH (derivative, json_get_member(output, "gradient")) {
            double mcse = get_number_member(derivative, "mcse");
            RoundedEstimate rounded = round_estimate(get_number_member(derivative, "estimate"),
                                                     mcse, json_get_member(derivative, "interval"));
            TABLE_ROW(table, get_text_member(output, "name"), get_text_member(derivative, "param"),
                      rounded.value.text, format_significant(mcse, 2).text, rounded.interval.text);
        }
    }
    append_table(out, table);
}

// Appends the recommended method fields on one line. The spec's other fields are unchanged, and may
// be long.
static void append_recommendation(GString *out, const Json *pilot) {
    static const char *const recommended_keys[] = {
        "method", "budget", "points", "replicates", "design", "randomization", "tent", nullptr};
    g_autoptr(GString) line = g_string_new(nullptr);
    for (const char *const *key = recommended_keys; *key; key++) {
        const Json *value = json_get_member(json_get_member(pilot, "recommended"), *key);
        if (value)
            json_write_value(line, *key, value);
    }
    g_string_append_c(out, '\n');
    append_line(out, "Recommended: {%s}", line->str);
    append_paragraph(out, 2, get_text_member(pilot, "reason"));
    append_paragraph(out, 2, "With --json, result.pilot.recommended is the whole spec.");
}

static void append_pilot(GString *out, const Json *pilot, const Json *timings) {
    g_autoptr(Table) table = table_new("lrlrr");
    g_autofree char *header =
        g_strconcat("candidate for ", get_text_member(pilot, "output"), nullptr);
    TABLE_ROW(table, header, "variance/iid", "interval", "time/iid", "error slope");
    const Json *timing = json_get_first(json_get_member(timings, "candidates"));
    JSON_FOR_EACH (candidate, json_get_member(pilot, "candidates")) {
        const Json *bounds = json_get_member(candidate, "variance_ratio_interval");
        g_autofree char *interval =
            bounds
                ? g_strdup_printf("[%s, %s]", format_significant(get_lower_bound(bounds), 2).text,
                                  format_significant(get_upper_bound(bounds), 2).text)
                : nullptr;
        TABLE_ROW(table, get_text_member(candidate, "label"),
                  format_significant(get_number_member(candidate, "variance_ratio"), 2).text,
                  interval, format_significant(get_number_member(timing, "time_ratio"), 2).text,
                  format_to_error(get_number_member(candidate, "convergence"), 0.1).text);
        timing = json_get_next(timing);
    }
    append_table(out, table);
    append_recommendation(out, pilot);
}

static FormattedNumber format_share(const Json *level, const char *key) {
    return format_to_error(get_number_member(level, key), 0.1);
}

static void append_levels(GString *out, const Json *result) {
    g_autoptr(Table) table = table_new("lrrrr");
    TABLE_ROW(table, "level", "coefficient", "evaluations", "cost share", "variance share");
    const char *coarse = "", *fine = "";
    JSON_FOR_EACH (level, json_get_member(result, "levels")) {
        coarse = fine;
        fine = get_text_member(level, "name");
        double coefficient = get_number_member(level, "coefficient");
        if (coefficient == 0)
            TABLE_ROW(table, fine, "dropped", nullptr, nullptr, nullptr);
        else
            TABLE_ROW(table, fine, format_significant(coefficient, 4).text,
                      format_count(get_number_member(level, "evaluations")).text,
                      format_share(level, "cost_share").text,
                      format_share(level, "variance_share").text);
    }
    append_table(out, table);
    g_string_append_c(out, '\n');
    append_line(out, "Cost, pilot included: %s evaluations of %s",
                format_count(ceil(get_number_member(result, "cost"))).text, fine);
    const Json *difference = json_get_member(result, "level_difference");
    double mcse = get_number_member(difference, "mcse");
    if (!isnan(mcse))
        append_line(out, "%s - %s, a sign of the remaining bias: %s (std. error %s)", fine, coarse,
                    format_to_error(get_number_member(difference, "estimate"), mcse).text,
                    format_significant(mcse, 2).text);
}

static void append_diagnostics(GString *out, const Json *diagnostics) {
    JSON_FOR_EACH (diagnostic, diagnostics) {
        const char *output = get_text_member(diagnostic, "output");
        g_string_append_c(out, '\n');
        append_line(out, "! %s%s%s", get_text_member(diagnostic, "code"), *output ? " in " : "",
                    output);
        append_paragraph(out, 2, get_text_member(diagnostic, "message"));
    }
}

static void append_search(GString *out, const Json *search) {
    double probability = get_number_member(search, "missed_probability");
    if (isnan(probability))
        return;
    g_autofree char *text = g_strdup_printf("The search for rare regions was %s, so an event with "
                                            "a probability below %.2g may have been missed.",
                                            get_text_member(search, "status"), probability);
    g_string_append_c(out, '\n');
    append_paragraph(out, 0, text);
}

static char *format_interval_header(double confidence) {
    return g_strdup_printf("%.10g%% interval", confidence * 100);
}

void append_estimates(GString *out, const Json *outputs, double confidence) {
    g_autofree char *header = format_interval_header(confidence);
    append_outputs(out, outputs, header);
}

void append_result(GString *out, const Json *job) {
    const Json *result = json_get_member(job, "result"),
               *outputs = json_get_member(result, "outputs");
    double confidence = get_number_member(json_get_member(job, "protocol"), "confidence");
    g_autofree char *header = format_interval_header(confidence);
    if (json_get_member(result, "pilot"))
        append_pilot(out, json_get_member(result, "pilot"), json_get_member(job, "timings"));
    if (outputs)
        append_outputs(out, outputs, header);
    if (json_get_member(json_get_first(outputs), "quantiles"))
        append_quantiles(out, outputs, "quantiles", "quantile", header);
    if (json_get_member(json_get_first(outputs), "expected_shortfall"))
        append_quantiles(out, outputs, "expected_shortfall", "expected shortfall", header);
    if (json_get_member(json_get_first(outputs), "gradient"))
        append_gradient(out, outputs, header);
    if (json_get_member(json_get_first(outputs), "sensitivity"))
        append_sensitivity(out, outputs, header);
    if (json_get_member(json_get_first(outputs), "second_order"))
        append_second_order(out, outputs, header);
    if (json_get_member(result, "levels"))
        append_levels(out, result);
    append_search(out, json_get_member(result, "search"));
    append_diagnostics(out, json_get_member(result, "diagnostics"));
}
