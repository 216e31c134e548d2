// Compares a replay with the job that it repeats. The daemon and the command line share this rule.
#pragma once

#include "job/driver.h"

// How the original job ended, as JSON text.
typedef struct {
    const char *protocol_json;
    const char *result_json; // null unless it has a result
    const char *error_json;  // null unless it failed
} OriginalJob;

typedef struct {
    // False if the original ended in neither a result nor a failed evaluation, as when cancelled.
    bool is_comparable;
    bool is_identical;
    const char *note; // what differs and why it may; null if `is_identical`
} ReplayComparison;

// Compares the whole result, or failed evaluation, of `original` with `report`, which is that of
// the replay's last plan `plan`. The note is owned by `arena`.
//
// Within one numerics version, results must be equal in every member. Across versions, members that
// only the replay has and the wording of messages are ignored.
ReplayComparison job_compare_replay(const OriginalJob *original, const Plan *plan,
                                    const JobReport *report, Arena *arena);

// Compares only the digest of `outcome`, which `plan` produced, with `expected_digest`, which was
// computed under `numerics_version` (0 if unknown). The note is owned by `arena`.
ReplayComparison job_compare_digest(const char *expected_digest, unsigned numerics_version,
                                    const Plan *plan, const Outcome *outcome, Arena *arena);
