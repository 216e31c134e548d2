// The tables `answers` and `leases`: the outcomes of external calls (to a simulator or an ask/tell
// client), and the calls that clients have leased. Migration 002 describes the columns.
//
// Each function runs inside a read or a write of the store, which reports its errors.
#pragma once

#include "engine/chunk.h"
#include "store/job_id.h"
#include "store/store.h"

// A row covers consecutive evaluations and never crosses a multiple of this number, so a range
// query starts at the preceding multiple.
enum { ANSWER_PAGE_EVALUATIONS = 128 };

// Identifies one attempt at one external call within a job.
typedef struct {
    bool is_pilot;        // a pilot and the main run each number their evaluations from 0
    uint64_t evaluation;  // its index in the run
    uint32_t call_index;  // among the calls of one evaluation
    uint32_t retry_count; // 0 for the first attempt
} CallAttempt;

// Identifies a call to a deterministic simulator across jobs: a cryptographic hash of all that
// determines its values.
typedef struct {
    unsigned char bytes[16];
} ReuseKey;

// The outcome of one attempt. Exactly one of `values` and `failure` is null.
typedef struct {
    CallAttempt attempt;
    uint32_t input_hash;
    const double *values;
    size_t value_count;
    const char *failure;
    // Used only by answers_add.
    const ReuseKey *reuse_key; // under which other calls can find `values`; may be null
    bool is_reused;            // `values` is a copy of another call's
} StoredAnswer;

// Returns the `input_hash` of a call with the `count` numbers of `input`.
uint32_t answers_hash_input(const double *input, size_t count);

// Inserts the `count` answers; those of consecutive evaluations share a row, unless they have a
// `reuse_key`. Returns false, and inserts nothing, if `job` has ended.
bool answers_add(Db *db, JobId job, const StoredAnswer *answers, size_t count);

// Inserts `answer`, which has values and a `reuse_key`, although `job` has ended. Does nothing if
// `job` has been deleted.
void answers_add_late(Db *db, JobId job, const StoredAnswer *answer);

// Finds the newest answer with the `reuse_key`, `input_hash` and `value_count` of `answer`, and
// sets its `values` to a copy that `arena` owns. Returns false if there is none. It skips the
// answers of deleted jobs, and any that do not match their checksum.
bool answers_find_reusable(Db *db, StoredAnswer *answer, Arena *arena);

// Returns the number of answers that `job` has reused, even if it has since been deleted.
uint64_t answers_count_reused(Db *db, JobId job);

// Returns the first evaluation from `evaluation` on that has an answer, or UINT64_MAX.
uint64_t answers_find_next(Db *db, JobId job, bool is_pilot, uint64_t evaluation);

// Calls `visit` for each answer in `range`, in insertion order. `answer` is valid during the call.
typedef void AnswerVisitor(void *context, const StoredAnswer *answer);
void answers_visit(Db *db, JobId job, bool is_pilot, EvaluationRange range, AnswerVisitor *visit,
                   void *context);

// Leases the `count` attempts until `expires_at`, on the clock of store_get_time. Does nothing if
// `job` has ended.
void leases_add(Db *db, JobId job, const CallAttempt *attempts, size_t count, int64_t expires_at);

// Deletes the leases in the pages before that of `evaluation`.
void leases_delete_before(Db *db, JobId job, bool is_pilot, uint64_t evaluation);

// Calls `visit` for each lease in `range`, expired or not.
typedef void LeaseVisitor(void *context, CallAttempt attempt, int64_t expires_at);
void leases_visit(Db *db, JobId job, bool is_pilot, EvaluationRange range, LeaseVisitor *visit,
                  void *context);
