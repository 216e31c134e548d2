// Sweeps in the service. A sweep is a stored spec and a list of points, each of which becomes an
// ordinary job when its turn comes. All functions are thread-safe.
#pragma once

#include "service/service.h"
#include "store/sweeps.h"
#include "json/sweep_table.h"

// Creates a sweep from the request in the `length` bytes of `text`, as service_submit_job does for
// a job. The first point is compiled, so a spec that is invalid for it rejects the request. May
// block.
void service_submit_sweep(Service *service, Submission *submission, const char *text,
                          size_t length);

// Returns whether the sweep `id` exists and has not ended durably.
bool service_sweep_is_unfinished(Service *service, SweepId id);

// Calls `waiter->done`, without an error, when the sweep `id` has ended or after `seconds`. It may
// be called at once.
void service_wait_for_sweep(Service *service, SweepId id, double seconds, JobWaiter *waiter);

// Cancels the unfinished jobs of the sweep `id`, and starts no more. Calls `waiter->done` when the
// sweep has ended durably, or with an error if a commit fails or the daemon stops.
void service_cancel_sweep(Service *service, SweepId id, JobWaiter *waiter);

// Applies service_delete_job to every job of the ended `sweep`. If `should_purge`, also erases
// the sweep's spec and params.
void service_delete_sweep(Service *service, const SweepRecord *sweep, bool should_purge,
                          Completion done);

// Reads the sweep `id`, with its strings in `arena`, or fails with ERROR_NOT_FOUND.
bool service_get_sweep(Service *service, SweepId id, Arena *arena, SweepRecord *sweep,
                       Error *error);

// Appends the document of `sweep`.
void service_write_sweep(Service *service, const SweepRecord *sweep, GString *out);

// Writes a page of at most `limit` sweeps, of `owner_name` unless that is null, newest first, and
// older than `cursor` unless that is 0. May block.
bool service_write_sweep_list(Service *service, const char *owner_name, SweepId cursor,
                              size_t limit, GString *out, Error *error);

enum { SWEEP_PAGE_BYTES = 2 << 20 }; // a page or a part ends after the row that reaches this size

// The rows of a sweep that are still to be written, in the order of its points.
typedef struct {
    SweepId id;
    uint64_t next_point, end_point;
} SweepRowRange;

// Writes a JSON page of the first rows of `range`, in a sweep of `point_count` points. May block.
bool service_write_sweep_page(Service *service, SweepRowRange range, uint64_t point_count,
                              GString *out, Error *error);

// Returns the CSV columns of the ended `sweep`, owned by `arena`; or null. May block.
SweepColumns *service_get_sweep_columns(Service *service, const SweepRecord *sweep, Arena *arena,
                                        Error *error);

// Appends the first rows of `range` as CSV, and advances it. May block.
bool service_write_sweep_csv(Service *service, SweepColumns *columns, SweepRowRange *range,
                             GString *out, Error *error);
