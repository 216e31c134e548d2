// The handlers that upload, list, read, export and delete datasets.
#include <microhttpd.h>

#include "http/continuation.h"
#include "http/query.h"
#include "http/reply.h"
#include "http/reply_stream.h"
#include "http/routes.h"
#include "service/datasets.h"
#include "json/dataset_json.h"

enum { DEFAULT_PAGE_DATASET_COUNT = 50, MAX_PAGE_DATASET_COUNT = 1000 };

typedef struct {
    Service *service;
    DatasetRecord dataset;
    uint64_t next_row;
} DatasetExport;

static void send_document(Request *request, unsigned status, const DatasetRecord *dataset) {
    GString *out = g_string_new(nullptr);
    dataset_to_json(out, &dataset->info, dataset->owner_names);
    reply_send_json(request, status, out);
}

// Returns the dataset `id`, which the request owns. Replies with an error, and returns null, if it
// cannot be read.
static DatasetRecord *read_dataset(Request *request, const char *id) {
    DatasetRecord *dataset = ARENA_NEW(request->arena, DatasetRecord, 1);
    Error error;
    if (service_get_dataset(request->service, id, request->arena, dataset, &error))
        return dataset;
    reply_send_error(request, &error);
    return nullptr;
}

static bool start_upload(Request *request, Error *error) {
    static const char *const option_names[] = {CSV_OPTION_NAMES};
    CsvOptions options = {};
    for (size_t i = 0; i < G_N_ELEMENTS(option_names); i++)
        if (!csv_options_set(&options, option_names[i], query_get_text(request, option_names[i]),
                             error))
            return false;
    const char *header_bytes = query_get_text(request, "header_bytes");
    if (header_bytes && !csv_options_set_header_bytes(&options, header_bytes, error))
        return false;
    const char *type = request_get_header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (type && g_str_has_prefix(type, "multipart/"))
        return fail(error, ERROR_BAD_REQUEST,
                    "Send the file itself as the body, not as a form: curl --data-binary @FILE.");
    if (!store_check_health(service_get_store(request->service), error))
        return false;
    request->handler_state =
        arena_adopt(request->arena, dataset_upload_new(request->service, &request->caller, options),
                    (GDestroyNotify)dataset_upload_free);
    return true;
}

void handle_upload_dataset(Request *request) {
    Error error;
    bool is_stored = (request->handler_state || start_upload(request, &error)) &&
                     dataset_upload_write(request->handler_state, request->body->str,
                                          request->body->len, !request->has_more_body, &error);
    if (request->has_more_body) {
        request_continue_upload(request, is_stored ? nullptr : &error);
        return;
    }
    if (!is_stored)
        request_set_error(request, &error);
    if (!query_check(request))
        return;
    const DatasetRecord *dataset =
        read_dataset(request, dataset_upload_get_id(request->handler_state));
    if (!dataset)
        return;
    reply_add_header(request, MHD_HTTP_HEADER_LOCATION,
                     arena_printf(request->arena, "/v1/datasets/%s", dataset->info.id));
    send_document(request, MHD_HTTP_CREATED, dataset);
}

void handle_list_datasets(Request *request) {
    const char *owner_name = query_get_text(request, "owner");
    uint64_t limit = query_get_count(request, "limit", 1, DEFAULT_PAGE_DATASET_COUNT);
    DatasetKey cursor = query_get_cursor(request);
    if (!query_check(request))
        return;
    Error error;
    GString *out = g_string_new(nullptr);
    bool is_read = service_write_dataset_list(request->service, owner_name, cursor,
                                              MIN(limit, MAX_PAGE_DATASET_COUNT), out, &error);
    request_reply_or_retry(request, out, is_read ? nullptr : &error);
}

static bool write_export_part(void *context, GString *out, bool *is_last, Error *error) {
    DatasetExport *export = context;
    if (export->next_row == 0)
        dataset_write_csv_header(out, &export->dataset.info);
    bool is_written = service_write_dataset_rows(export->service, &export->dataset,
                                                 &export->next_row, out, error);
    *is_last = export->next_row == export->dataset.info.row_count;
    return is_written;
}

static void rewind_export(void *export) {
    ((DatasetExport *)export)->next_row = 0;
}

static void send_export(Request *request) {
    reply_send_stream(
        request, "text/csv; charset=utf-8",
        (ReplySource){write_export_part, rewind_export, request->handler_state, TASK_READ});
}

void handle_get_dataset(Request *request) {
    bool is_csv = query_get_choice(request, "format", (const char *[]){"json", "csv", nullptr}, 0);
    const DatasetRecord *dataset =
        query_check(request) ? read_dataset(request, request->path_id) : nullptr;
    if (dataset && !is_csv) {
        send_document(request, MHD_HTTP_OK, dataset);
    } else if (dataset) {
        request->handler_state =
            arena_copy(request->arena, &(DatasetExport){request->service, *dataset, 0}, 1,
                       sizeof(DatasetExport));
        request_continue_with_memory(request,
                                     DATASET_MEMORY_PER_PART_BYTE *
                                         MIN(dataset_get_bytes(&dataset->info), DATASET_PART_BYTES),
                                     TASK_READ, send_export);
    }
}

static void send_deleted_dataset(Request *request) {
    send_document(request, MHD_HTTP_OK, request->handler_state);
}

void handle_delete_dataset(Request *request) {
    DatasetRecord *dataset = read_dataset(request, request->path_id);
    if (!dataset)
        return;
    request->handler_state = dataset;
    service_delete_dataset(request->service, &request->caller, dataset,
                           request_make_completion(request, send_deleted_dataset));
}
