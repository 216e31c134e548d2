// Queries on datasets. A dataset is stored once, by column, and counts toward the `stored_bytes` of
// each owner who has uploaded it. Reads verify the checksums of the rows that they return.
#pragma once

#include "dataset/dataset.h"
#include "store/job_id.h"
#include "store/tokens.h"

typedef int64_t DatasetKey; // of its row; 0 means no dataset

// Uploads

// Inserts a dataset that has no id, and so is invisible until datasets_complete.
DatasetKey datasets_begin(Db *db);

// Stores `rows`, which has `column_count` doubles for each row from `first_row` on.
void datasets_add_rows(Db *db, DatasetKey key, uint64_t first_row, size_t column_count,
                       GBytes *rows);

// Makes the upload `key` visible as `info`, and charges it to `owner`. If that id exists, the
// upload is discarded, and `owner` becomes an owner of the existing dataset.
void datasets_complete(Db *db, DatasetKey key, const DatasetInfo *info, OwnerId owner);

// Queues the upload `key` for reclamation.h to remove.
void datasets_discard(Db *db, DatasetKey key);

// Returns the key of an upload that is neither complete nor discarded, or 0.
DatasetKey datasets_find_upload(Db *db);

// Uses and deletion

// Returns the first of `ids` that is not a dataset, or null.
const char *datasets_find_missing(Db *db, NameList ids);

// Records that the unfinished `job`, or else `sweep`, needs the datasets `ids` until it ends.
void datasets_add_uses(Db *db, NameList ids, JobId job, SweepId sweep);

// An unfinished job or sweep that needs a dataset. At most one member is nonzero.
typedef struct {
    JobId job;
    SweepId sweep;
} DatasetUse;

// Returns whether `owner` has uploaded the dataset `key`.
bool datasets_has_owner(Db *db, DatasetKey key, OwnerId owner);

// Removes `owner` from the dataset `key`, or every owner if it is 0, and deletes the dataset if it
// has no other. Changes nothing, and returns a use, if that would delete a dataset that is in use,
// or if the use is that owner's own.
DatasetUse datasets_release(Db *db, DatasetKey key, OwnerId owner);

// Reads

typedef struct {
    DatasetKey key;
    DatasetInfo info;
    NameList owner_names;
} DatasetRecord;

// Returns the key of the dataset `id`, or 0.
DatasetKey datasets_find(Db *db, const char *id);

// Returns the greatest key below `before` of a dataset, of `owner_name` unless that is null; or 0.
DatasetKey datasets_search(Db *db, const char *owner_name, DatasetKey before);

// Reads the dataset `key`, with its strings in `arena`. Returns false if there is none.
bool datasets_get(Db *db, DatasetKey key, Arena *arena, DatasetRecord *dataset);

// Writes row i of the column at `position` to out[i * stride], for every row of `dataset`.
void datasets_read_column(Db *db, const DatasetRecord *dataset, size_t position, double *out,
                          size_t stride);

// Returns one or more rows of `dataset`, as datasets_add_rows took them, or null after an error.
// `first_row` is 0, or the end of the rows that an earlier call returned. The caller owns them.
GBytes *datasets_read_rows(Db *db, const DatasetRecord *dataset, uint64_t first_row);
