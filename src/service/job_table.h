// The unfinished jobs, by id. All functions are thread-safe.
#pragma once

#include "service/evaluator.h"

typedef struct JobTable JobTable;

// Returns an empty table, which counts its references to jobs with `ref` and `unref`.
JobTable *job_table_new(Job *(*ref)(Job *job), void (*unref)(Job *job));

// Releases the jobs in `table`, and frees it.
void job_table_free(JobTable *table);

// Adds a reference to `job` under `id`.
void job_table_insert(JobTable *table, JobId id, Job *job);

// Removes the job `id`, and releases the table's reference.
void job_table_remove(JobTable *table, JobId id);

// Returns a new reference to the job `id`, or null if it is not unfinished.
Job *job_table_find(JobTable *table, JobId id);

// Returns new references to all the jobs, which the array releases when it is freed.
GPtrArray *job_table_list(JobTable *table);
