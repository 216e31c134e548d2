// The mergeable state that the statistics keep for a range of consecutive rows. Its size is bounded
// independently of the number of rows.
//
// Each chunk adds its blocks to its own accumulator, and those are merged in row order into one
// that starts at row 0. A chunk either holds whole units or lies within one net. The result's bits
// depend only on the values and on the block and chunk boundaries. An accumulator has no locking:
// one thread uses it at a time.
#pragma once

#include <glib.h>

#include "stats/config.h"

typedef struct Accumulator Accumulator;

// Returns an empty accumulator whose rows start at `first_row`. `config` must outlive it. Row r
// belongs to unit r / estimator_count_unit_rows(config).
Accumulator *accumulator_new(const EstimatorConfig *config, uint64_t first_row);

// Frees `accumulator`, which may be null.
void accumulator_free(Accumulator *accumulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Accumulator, accumulator_free)

// Returns an upper bound on the heap memory, temporary buffers included, of an accumulator for
// `config` that holds at most `rows` rows. It also bounds the size of the accumulator's encoding.
size_t accumulator_get_max_bytes(const EstimatorConfig *config, uint64_t rows);

// Adds the next `rows` rows, from 1 to BLOCK, which may span nets. Each column
// columns[member * output_count + output] is aligned and has capacity BLOCK. If any value is not
// finite, returns false and changes nothing; the caller may substitute values and call again.
// Otherwise the columns of outputs with controls are overwritten with the adjusted values, in the
// members that determine a unit's value.
bool accumulator_add_rows(Accumulator *accumulator, double *const *columns, size_t rows);

// Returns the first row in which a control adjustment overflowed, and sets `output`. Call it only
// after accumulator_add_rows has rejected `rows` rows whose values were all finite.
size_t accumulator_find_overflow_row(const Accumulator *accumulator, size_t rows, size_t *output);

// Optionally does the part of merging `accumulator` that needs no other, so that threads can do it
// in parallel. It changes no result. Afterwards, `accumulator` may only be encoded, or be the
// `next` of a merge.
void accumulator_finish(Accumulator *accumulator);

// Appends the rows of `next`, which must start where those of `accumulator` end.
void accumulator_merge(Accumulator *accumulator, const Accumulator *next);

// Returns the number of nets that the last accumulator_add_rows or accumulator_merge completed.
// (*columns)[output][i] is the value of net i, valid until `accumulator` next changes.
size_t accumulator_get_completed_nets(const Accumulator *accumulator,
                                      const double *const **columns);

// The mean of a pair, rounded as the accumulator rounds it. It cannot overflow.
static inline double pair_value(double first, double second) {
    return 0.5 * first + 0.5 * second;
}

// Appends the little-endian encoding of `accumulator` to `out`.
void accumulator_encode(const Accumulator *accumulator, GByteArray *out);

// Returns a new accumulator decoded from exactly `size` bytes. Returns null unless they are an
// intact encoding for `config` of `rows` rows from `first_row`.
Accumulator *accumulator_decode(const EstimatorConfig *config, uint64_t first_row, uint64_t rows,
                                const void *bytes, size_t size);
