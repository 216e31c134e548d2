// The diagnostics of a result. Each message states the cause, the effect on the interval, and a
// remedy.
#pragma once

#include "base/arena.h"
#include "stats/intervals/adjustments.h"

typedef struct {
    const EstimatorConfig *config;
    Arena *arena;  // owns the messages
    GArray *items; // of Diagnostic
} DiagnosticList;

// Appends a diagnostic with a formatted message. `output` is an output's name that the arena owns,
// or null for the whole job; the same holds in the functions below.
void diagnostics_add(DiagnosticList *diagnostics, const char *code, const char *output,
                     const char *format, ...) G_GNUC_PRINTF(4, 5);

// Appends the diagnostics that apply to the whole job.
void diagnose_job(DiagnosticList *diagnostics, uint64_t substituted_units);

// Reports that the half-width of `output` was raised to its rounding error, `half_width`.
void diagnose_precision(DiagnosticList *diagnostics, const char *output, double half_width);

// Reports the adjustments that `adjusted` records.
void diagnose_adjustments(DiagnosticList *diagnostics, const char *output,
                          const SeriesStatistics *statistics, const AdjustedInterval *adjusted);

// Reports only what interval_apply_finding recorded in `adjusted` for `finding`.
void diagnose_finding(DiagnosticList *diagnostics, const char *output, const SeriesFinding *finding,
                      const AdjustedInterval *adjusted);

// Reports that the intervals of the Sobol' indices of `input` were widened. `finding` is that of
// the output itself.
void diagnose_missed_index(DiagnosticList *diagnostics, const char *output, const char *input,
                           const SeriesFinding *finding);

// Reports a variance ratio that is significantly above 1.
void diagnose_variance_ratio(DiagnosticList *diagnostics, const Estimate *estimate,
                             const SeriesStatistics *statistics);
