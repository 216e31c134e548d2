// Datasets in the service: uploads, documents, exports and deletion.
#pragma once

#include "dataset/csv_options.h"
#include "service/service.h"
#include "store/datasets.h"

enum {
    DATASET_PART_BYTES = 1 << 20, // of a file, for each call of dataset_upload_write
    // A bound on the memory of an upload or an export, for each byte of a part: the text, the
    // sample from which its form is detected, and the values of two parts.
    DATASET_MEMORY_PER_PART_BYTE = 24,
};

// Returns the configured limit on the size of a file.
uint64_t service_get_max_dataset_bytes(const Service *service);

// One upload, used by one thread at a time.
typedef struct DatasetUpload DatasetUpload;

// Returns an upload by `caller`, which must outlive it.
DatasetUpload *dataset_upload_new(Service *service, const Caller *caller, CsvOptions options);

// Frees `upload`, and discards what it has stored unless it is complete. Does not block.
void dataset_upload_free(DatasetUpload *upload);

// Reads and stores the next `size` bytes of the file. If `is_last`, the dataset is durable when it
// returns. It must not be called again after that, or after an error. May block.
bool dataset_upload_write(DatasetUpload *upload, const char *bytes, size_t size, bool is_last,
                          Error *error);

// Returns the id of the complete `upload`, which owns it.
const char *dataset_upload_get_id(const DatasetUpload *upload);

// Discards the uploads that an earlier daemon did not complete. May block.
bool service_discard_uploads(Service *service, Error *error);

// Reads the dataset `id`, with its strings in `arena`, or fails with ERROR_NOT_FOUND. May block.
bool service_get_dataset(Service *service, const char *id, Arena *arena, DatasetRecord *dataset,
                         Error *error);

// Writes a page of at most `limit` datasets, of `owner_name` unless that is null, newest first, and
// older than `cursor` unless that is 0. A page of wide datasets ends early. May block.
bool service_write_dataset_list(Service *service, const char *owner_name, DatasetKey cursor,
                                size_t limit, GString *out, Error *error);

// Appends some rows of `dataset` as CSV, from `*next_row`, which it advances. May block.
bool service_write_dataset_rows(Service *service, const DatasetRecord *dataset, uint64_t *next_row,
                                GString *out, Error *error);

// Removes `caller` from the owners of `dataset`, or every owner for an admin who is not one. Fails
// with ERROR_CONFLICT if an unfinished job or sweep needs it. Borrows its arguments until `done`.
void service_delete_dataset(Service *service, const Caller *caller, const DatasetRecord *dataset,
                            Completion done);
