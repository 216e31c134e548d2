// Stores a dataset part by part. The writer commits one part's rows while the next part is parsed.
#include <semaphore.h>

#include "dataset/csv_import.h"
#include "service/data_directory.h"
#include "service/datasets.h"
#include "service/internal.h"

struct DatasetUpload {
    Service *service;
    const Caller *caller;
    CsvImport *import;
    QuotaReservation *quota;
    DatasetKey key; // 0 until a write has committed
    uint64_t stored_row_count;
    GBytes *parsed_rows; // those after the stored ones
    bool is_complete;
};

// A write of the upload's `parsed_rows`.
typedef struct {
    DatasetUpload *upload;
    size_t column_count;
    const DatasetInfo *complete_info; // null unless these are the last rows
    sem_t completed;

    // Results.
    DatasetKey key;
    uint64_t owner_stored_bytes;
    Error error;
} DatasetWrite;

DatasetUpload *dataset_upload_new(Service *service, const Caller *caller, CsvOptions options) {
    DatasetUpload upload = {service, caller, csv_import_new(options),
                            .quota = quota_reservation_new(service->quotas, caller->owner)};
    quota_reservation_set_subject(upload.quota, QUOTA_DATASET);
    return g_memdup2(&upload, sizeof upload);
}

static void apply_discard(Db *db, void *key) {
    datasets_discard(db, *(DatasetKey *)key);
}

// If the write failed, the next daemon discards the upload.
static void finish_discard(void *key, [[maybe_unused]] const Error *error) {
    g_free(key);
}

void dataset_upload_free(DatasetUpload *upload) {
    if (upload->key && !upload->is_complete)
        store_write(upload->service->store,
                    (StoreWrite){.apply = apply_discard,
                                 .done = finish_discard,
                                 .context = g_memdup2(&upload->key, sizeof upload->key)});
    g_bytes_unref(upload->parsed_rows);
    quota_reservation_free(upload->quota);
    csv_import_free(upload->import);
    g_free(upload);
}

static void apply_rows(Db *db, void *context) {
    DatasetWrite *write = context;
    const DatasetUpload *upload = write->upload;
    write->key = upload->key ? upload->key : datasets_begin(db);
    datasets_add_rows(db, write->key, upload->stored_row_count, write->column_count,
                      upload->parsed_rows);
    if (write->complete_info)
        datasets_complete(db, write->key, write->complete_info, upload->caller->owner);
    write->owner_stored_bytes = owners_get_stored_bytes(db, upload->caller->owner);
}

// The stored bytes are set on the writer's thread, so in the order of the commits.
static void finish_rows(void *context, const Error *error) {
    DatasetWrite *write = context;
    const DatasetUpload *upload = write->upload;
    if (error)
        write->error = *error;
    else
        quotas_set_stored_bytes(upload->service->quotas, upload->caller->owner,
                                write->owner_stored_bytes);
    sem_post(&write->completed);
}

static void start_write(DatasetUpload *upload, DatasetWrite *write, bool is_last) {
    const DatasetInfo *info = csv_import_get_info(upload->import);
    *write = (DatasetWrite){.upload = upload,
                            .column_count = info->column_count,
                            .complete_info = is_last ? info : nullptr};
    sem_init(&write->completed, 0, 0);
    size_t bytes = g_bytes_get_size(upload->parsed_rows);
    store_write(upload->service->store, (StoreWrite){apply_rows, finish_rows, write,
                                                     bytes > BULK_COMMIT_BYTES ? bytes : 0});
}

static bool wait_for_write(DatasetWrite *write, Error *error) {
    while (sem_wait(&write->completed) != 0)
        continue;
    sem_destroy(&write->completed);
    if (write->error.code != ERROR_NONE) {
        *error = write->error;
        return false;
    }
    DatasetUpload *upload = write->upload;
    upload->key = write->key;
    upload->stored_row_count +=
        g_bytes_get_size(upload->parsed_rows) / sizeof(double) / write->column_count;
    g_clear_pointer(&upload->parsed_rows, g_bytes_unref);
    quota_reservation_record_commit(upload->quota, upload->stored_row_count * write->column_count *
                                                       sizeof(double));
    return true;
}

static bool complete_upload(DatasetUpload *upload, Error *error) {
    DatasetWrite write;
    start_write(upload, &write, true);
    if (!wait_for_write(&write, error))
        return false;
    upload->is_complete = true;
    g_clear_pointer(&upload->quota, quota_reservation_free);
    const DatasetInfo *info = csv_import_get_info(upload->import);
    log_event(LOG_INFO, "dataset_uploaded", LOG_TEXT("dataset", info->id),
              LOG_TEXT("owner", upload->caller->name),
              LOG_NUMBER("bytes", dataset_get_bytes(info)));
    return true;
}

bool dataset_upload_write(DatasetUpload *upload, const char *bytes, size_t size, bool is_last,
                          Error *error) {
    DatasetWrite write;
    bool is_writing = upload->parsed_rows;
    if (is_writing)
        start_write(upload, &write, false);
    bool is_parsed = csv_import_read(upload->import, bytes, size, is_last, error);
    if ((is_writing && !wait_for_write(&write, error)) || !is_parsed)
        return false;
    const DatasetInfo *info = csv_import_get_info(upload->import);
    if (info->row_count == 0)
        return true;
    upload->parsed_rows = csv_import_take_rows(upload->import);
    return quota_reservation_try_set(
               upload->quota, (JobUsage){.unit_bytes = dataset_get_bytes(info)},
               data_directory_get_free_bytes(upload->service->lock_fd), error) &&
           (!is_last || complete_upload(upload, error));
}

const char *dataset_upload_get_id(const DatasetUpload *upload) {
    return csv_import_get_info(upload->import)->id;
}

static void discard_all_uploads(Db *db, [[maybe_unused]] void *context) {
    for (DatasetKey key; (key = datasets_find_upload(db));)
        datasets_discard(db, key);
}

// The daemon starts even on a full disk, where the write fails and is left to the next one.
bool service_discard_uploads(Service *service, Error *error) {
    Db *db = store_begin_read(service->store);
    bool has_upload = datasets_find_upload(db);
    if (!store_end_read(service->store, db, error))
        return false;
    if (has_upload)
        store_write_and_wait(service->store, discard_all_uploads, nullptr, &(Error){});
    return true;
}
