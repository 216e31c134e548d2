// Reads, lists, exports and deletes stored datasets.
#include "service/datasets.h"

#include "service/internal.h"
#include "json/dataset_json.h"
#include "json/writer.h"

enum { MAX_DATASET_PAGE_BYTES = 1 << 20 }; // a list ends after the dataset that reaches this size

uint64_t service_get_max_dataset_bytes(const Service *service) {
    return service->max_dataset_bytes;
}

static bool fail_dataset_not_found(const char *id, Error *error) {
    if (dataset_id_is_valid(id))
        return fail(error, ERROR_NOT_FOUND, "There is no dataset %s.", id);
    return fail(error, ERROR_NOT_FOUND,
                "There is no such dataset. An id has %d hexadecimal digits.", DATASET_ID_LENGTH);
}

bool service_get_dataset(Service *service, const char *id, Arena *arena, DatasetRecord *dataset,
                         Error *error) {
    Db *db = store_begin_read(service->store);
    bool is_found = datasets_get(db, datasets_find(db, id), arena, dataset);
    return store_end_read(service->store, db, error) &&
           (is_found || fail_dataset_not_found(id, error));
}

bool service_write_dataset_list(Service *service, const char *owner_name, DatasetKey cursor,
                                size_t limit, GString *out, Error *error) {
    json_begin_object(out, nullptr);
    json_begin_array(out, "datasets");
    Db *db = store_begin_read(service->store);
    DatasetKey key = datasets_search(db, owner_name, cursor ? cursor : INT64_MAX);
    for (size_t count = 0; key && count < limit && out->len < MAX_DATASET_PAGE_BYTES; count++) {
        g_autoptr(Arena) arena = arena_new();
        DatasetRecord dataset;
        if (datasets_get(db, key, arena, &dataset))
            dataset_to_json(out, &dataset.info, dataset.owner_names);
        cursor = key;
        key = datasets_search(db, owner_name, cursor);
    }
    json_end_array(out);
    json_write_string(out, "next", key ? job_id_to_text(cursor).text : nullptr);
    json_end_object(out);
    return store_end_read(service->store, db, error);
}

bool service_write_dataset_rows(Service *service, const DatasetRecord *dataset, uint64_t *next_row,
                                GString *out, Error *error) {
    const DatasetInfo *info = &dataset->info;
    Db *db = store_begin_read(service->store);
    bool is_found = datasets_find(db, info->id) == dataset->key;
    g_autoptr(GBytes) rows = is_found ? datasets_read_rows(db, dataset, *next_row) : nullptr;
    if (!store_end_read(service->store, db, error))
        return false;
    if (!rows)
        return fail_dataset_not_found(info->id, error);
    dataset_write_csv_rows(out, info, rows);
    *next_row += g_bytes_get_size(rows) / sizeof(double) / info->column_count;
    return true;
}

typedef struct {
    Quotas *quotas;
    const Caller *caller;
    const DatasetRecord *dataset;
    Completion done;

    // Results.
    bool is_allowed;
    DatasetUse use;
    GArray *usages; // of OwnerUsage
} DatasetDeletion;

static void apply_dataset_deletion(Db *db, void *context) {
    DatasetDeletion *deletion = context;
    const Caller *caller = deletion->caller;
    DatasetKey key = datasets_find(db, deletion->dataset->info.id);
    bool is_owner = datasets_has_owner(db, key, caller->owner);
    deletion->is_allowed = !key || is_owner || caller->role == ROLE_ADMIN;
    deletion->use = key && deletion->is_allowed
                        ? datasets_release(db, key, is_owner ? caller->owner : 0)
                        : (DatasetUse){};
    g_clear_pointer(&deletion->usages, g_array_unref);
    deletion->usages = owners_list_usage(db);
}

static bool check_deleted(const DatasetDeletion *deletion, Error *error) {
    const char *id = deletion->dataset->info.id;
    DatasetUse use = deletion->use;
    if (!deletion->is_allowed)
        return fail(error, ERROR_FORBIDDEN,
                    "Only an owner of dataset %s, or an admin, may delete it.", id);
    if (use.job || use.sweep)
        return fail(error, ERROR_CONFLICT,
                    "The unfinished %s %s needs dataset %s. Wait for it, or cancel it.",
                    use.job ? "job" : "sweep", job_id_to_text(use.job ? use.job : use.sweep).text,
                    id);
    log_event(LOG_INFO, "dataset_deleted", LOG_TEXT("dataset", id),
              LOG_TEXT("owner", deletion->caller->name));
    return true;
}

static void finish_dataset_deletion(void *context, const Error *write_error) {
    g_autofree DatasetDeletion *deletion = context;
    g_autoptr(GArray) usages = deletion->usages;
    for (size_t i = 0; !write_error && i < usages->len; i++) {
        OwnerUsage usage = g_array_index(usages, OwnerUsage, i);
        quotas_set_stored_bytes(deletion->quotas, usage.owner, usage.stored_bytes);
    }
    Error error;
    completion_invoke(deletion->done,
                      write_error || check_deleted(deletion, &error) ? write_error : &error);
}

void service_delete_dataset(Service *service, const Caller *caller, const DatasetRecord *dataset,
                            Completion done) {
    DatasetDeletion deletion = {service->quotas, caller, dataset, .done = done};
    store_write(service->store, (StoreWrite){.apply = apply_dataset_deletion,
                                             .done = finish_dataset_deletion,
                                             .context = g_memdup2(&deletion, sizeof deletion)});
}
