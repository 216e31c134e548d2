// Runs each case of a JSON file with many seeds, and prints a table of docs/coverage.md. Fails if a
// case misses significantly more than 7% of the time, or is too wide.
//
// Usage: score_cases FILE [SEEDS [NAME_PATTERN]]
//
// The file is a list of cases. A case has a `name`, a `spec` with no seed, and the `expected`
// value, or null if no interval is correct. It may have:
// - `path`: the keys from the result to the interval; by default ["outputs", 0, "interval"];
// - `allow`: ["withheld"], if a missing interval counts as correct;
// - `max_half_width`: a limit on the median half-width.
#include <cJSON.h>
#include <inttypes.h>

#include "stats/intervals/classical.h"
#include "unit/engine/jobs.h"

constexpr double MAX_ERROR_RATE = 0.07;
constexpr double SIGNIFICANCE = 0.001;

enum { DEFAULT_SEED_COUNT = 200 };

typedef struct {
    int run_count, covered_count, withheld_count, flagged_count, partial_count;
    double search_evaluations;
} CaseCounts;

static const cJSON *get_member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static Interval extract_interval(const Result *result, const cJSON *path) {
    if (!path)
        return result->outputs[0].interval;
    g_autoptr(GString) text = g_string_new(nullptr);
    result_to_json(text, result);
    cJSON *document = cJSON_Parse(text->str);
    const cJSON *item = document;
    for (const cJSON *key = path->child; key; key = key->next)
        item = cJSON_IsString(key) ? get_member(item, key->valuestring)
                                   : cJSON_GetArrayItem(item, key->valueint);
    assert_non_null(item);
    Interval interval = {cJSON_GetNumberValue(cJSON_GetArrayItem(item, 0)),
                         cJSON_GetNumberValue(cJSON_GetArrayItem(item, 1))};
    cJSON_Delete(document);
    return interval;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Returns the counts of `item` over `seed_count` seeds, and writes the median half-width.
static CaseCounts run_case(const cJSON *item, int seed_count, double *median_half_width) {
    constexpr double ROUNDING_TOLERANCE = 1e-13;
    char *spec = cJSON_PrintUnformatted(get_member(item, "spec"));
    double expected = cJSON_GetNumberValue(get_member(item, "expected"));
    uint64_t first_seed = (uint64_t)g_str_hash(get_member(item, "name")->valuestring) << 16;
    g_autofree double *half_widths = g_new(double, seed_count);
    CaseCounts counts = {.run_count = seed_count};
    for (int i = 0; i < seed_count; i++) {
        g_autoptr(Outcome) outcome =
            RUN("'seed': %" PRIu64 ", %.*s", first_seed + i, (int)strlen(spec) - 2, spec + 1);
        get_output(outcome, 0);
        const Result *result = outcome->result;
        Interval interval = extract_interval(result, get_member(item, "path"));
        double tolerance = ROUNDING_TOLERANCE * fabs(expected);
        counts.covered_count +=
            interval.low - tolerance <= expected && expected <= interval.high + tolerance;
        counts.withheld_count += isnan(interval.low) != 0;
        counts.flagged_count += result->diagnostic_count > 0;
        counts.partial_count += result->search.status != SEARCH_COMPLETE;
        counts.search_evaluations += (double)result->search.evaluations;
        half_widths[i] = isnan(interval.low) ? INFINITY : (interval.high - interval.low) / 2;
    }
    cJSON_free(spec);
    qsort(half_widths, seed_count, sizeof *half_widths, compare_doubles);
    *median_half_width = half_widths[seed_count / 2];
    return counts;
}

static void print_counts(const char *name, CaseCounts counts) {
    int given_count = counts.run_count - counts.withheld_count;
    printf("| %s | %.1f | ", name, 100. * counts.withheld_count / counts.run_count);
    printf(given_count ? "%.1f" : "", 100. * counts.covered_count / MAX(given_count, 1));
    printf(" | %.1f | %.0f | %.0f | ", 100. * counts.flagged_count / counts.run_count,
           100. * counts.partial_count / counts.run_count,
           counts.search_evaluations / counts.run_count);
}

// Prints the row of `item`, adds its counts to `totals`, and returns whether it passed.
static bool score_case(const cJSON *item, int seed_count, CaseCounts *totals) {
    double half_width;
    CaseCounts counts = run_case(item, seed_count, &half_width);
    int error_count =
        seed_count - counts.covered_count - (get_member(item, "allow") ? counts.withheld_count : 0);
    bool has_passed =
        binomial_interval(error_count, seed_count, 1 - 2 * SIGNIFICANCE).low <= MAX_ERROR_RATE &&
        !(half_width > cJSON_GetNumberValue(get_member(item, "max_half_width")));
    print_counts(get_member(item, "name")->valuestring, counts);
    printf("%.3g%s |\n", half_width, has_passed ? "" : " **failed**");
    totals->run_count += counts.run_count;
    totals->covered_count += counts.covered_count;
    totals->withheld_count += counts.withheld_count;
    totals->flagged_count += counts.flagged_count;
    totals->partial_count += counts.partial_count;
    totals->search_evaluations += counts.search_evaluations;
    return has_passed;
}

int main(int argc, char **argv) {
    Error error;
    g_autofree char *text = nullptr;
    if (!kernels_init(&error))
        g_error("%s", error.detail);
    cJSON *cases = argc > 1 && g_file_get_contents(argv[1], &text, nullptr, nullptr)
                       ? cJSON_Parse(text)
                       : nullptr;
    if (!cJSON_IsArray(cases)) {
        fprintf(stderr, "Usage: score_cases FILE [SEEDS [NAME_PATTERN]], where FILE is a JSON list "
                        "of cases.\n");
        return 2;
    }
    int seed_count =
        argc > 2 ? MAX((int)g_ascii_strtoll(argv[2], nullptr, 10), 1) : DEFAULT_SEED_COUNT;
    int failure_count = 0;
    CaseCounts totals = {};
    setlinebuf(stdout);
    printf("| case | withheld | covered, of those given | flagged | partial search | search "
           "evaluations | median half-width |\n"
           "|---|---|---|---|---|---|---|\n");
    for (const cJSON *item = cases->child; item; item = item->next)
        if (argc <= 3 || g_regex_match_simple(argv[3], get_member(item, "name")->valuestring, 0, 0))
            failure_count += !score_case(item, seed_count, &totals);
    cJSON_Delete(cases);
    if (totals.run_count == 0)
        return 2;
    print_counts("all", totals);
    printf(failure_count ? "%d failed |\n" : "|\n", failure_count);
    return failure_count > 0;
}
