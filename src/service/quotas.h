// Per-owner quotas on unfinished jobs and on disk, and the disk space that is reserved for jobs.
// An owner is charged for what the store records for it, plus the reservations of its unfinished
// jobs. All functions are thread-safe, and may be called under a job's lock.
#pragma once

#include "service/config.h"
#include "store/tokens.h"

typedef struct Quotas Quotas;

// The share of one unfinished job in its owner's quotas.
typedef struct QuotaReservation QuotaReservation;

// Upper bounds on the resources of one job.
typedef struct {
    uint64_t unit_bytes;       // on disk: its units and its external results
    uint64_t checkpoint_bytes; // on disk, until the job ends
    uint64_t value_bytes;      // on disk: large values that are not yet charged to the owner
    uint64_t plan_bytes;       // in memory: its compiled model
} JobUsage;

// What a reservation is for. A sweep counts as one job, however many of its jobs are unfinished.
typedef enum { QUOTA_JOB, QUOTA_SWEEP, QUOTA_SWEEP_JOB, QUOTA_DATASET } QuotaSubject;

// Reads the `[quotas]` group of `config`.
Quotas *quotas_new(Config *config);

// Frees `quotas`, whose reservations must have been freed.
void quotas_free(Quotas *quotas);

// Loads every owner's stored bytes from `store`. May block.
bool quotas_load(Quotas *quotas, Store *store, Error *error);

// Sets the stored bytes of `owner`, as read by a write that has committed.
void quotas_set_stored_bytes(Quotas *quotas, OwnerId owner, uint64_t bytes);

// Returns the disk space that is reserved for jobs and not yet written.
uint64_t quotas_get_reserved_disk_bytes(Quotas *quotas);

// Returns an empty reservation for a job of `owner`.
QuotaReservation *quota_reservation_new(Quotas *quotas, OwnerId owner);

// Sets the subject of the empty `reservation`, which is otherwise QUOTA_JOB.
void quota_reservation_set_subject(QuotaReservation *reservation, QuotaSubject subject);

// Releases and frees `reservation`, which may be null.
void quota_reservation_free(QuotaReservation *reservation);

// Replaces the usage of `reservation` if the owner's quotas and `free_disk_bytes` allow it.
// Otherwise fails with ERROR_QUEUE_FULL, ERROR_QUOTA_EXCEEDED or ERROR_DISK_FULL.
bool quota_reservation_try_set(QuotaReservation *reservation, JobUsage usage,
                               uint64_t free_disk_bytes, Error *error);

// Replaces the usage of `reservation` unconditionally, for a job that was accepted earlier.
void quota_reservation_set(QuotaReservation *reservation, JobUsage usage);

// Releases the disk space for the job's checkpoint, until its usage is set again.
void quota_reservation_release_checkpoint(QuotaReservation *reservation);

// Records that the job's protocol and `written_bytes` of its `unit_bytes` are on disk.
void quota_reservation_record_commit(QuotaReservation *reservation, uint64_t written_bytes);
