// The JSON documents of jobs. They are built from the store, so they show only progress that is
// durable. Each function takes time proportional to the memory that it is allowed.
#pragma once

#include "service/service.h"

// A document that is written only if it fits in the memory that the caller has reserved.
typedef struct {
    GString *text;
    uint64_t available_bytes;
    // Set if `available_bytes` was too small. `text` is then to be discarded, and the call
    // repeated.
    uint64_t required_bytes;
} DocumentOutput;

// Writes the document of job `id`.
bool service_write_job(Service *service, JobId id, DocumentOutput *output, Error *error);

// Writes the exact bytes of the latest protocol of job `id`.
bool service_write_protocol(Service *service, JobId id, DocumentOutput *output, Error *error);

// Writes a page of at most `limit` jobs that match `filter`, newest first, and older than `cursor`
// unless that is 0. A page of large jobs ends early. May block.
bool service_write_job_list(Service *service, const JobFilter *filter, JobId cursor, size_t limit,
                            DocumentOutput *output, Error *error);
