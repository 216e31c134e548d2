// The handlers that concern no job: health, identity, metrics, OpenAPI and the web page.
#include "base/embedded.h"
#include "http/reply.h"
#include "http/routes.h"
#include "http/server_state.h"
#include "service/metrics.h"
#include "web/assets.h"
#include "json/writer.h"

extern const EmbeddedFile api_description[];

void handle_get_health(Request *request) {
    static const char body[] = "{\"status\":\"ok\",\"version\":\"" ESTIMAND_VERSION "\"}\n";
    Error error;
    if (service_is_stopping(request->service))
        reply_send_stopping(request);
    else if (!store_check_health(service_get_store(request->service), &error))
        reply_send_error(request, &error);
    else
        reply_send_borrowed(request, "application/json", body, strlen(body));
}

void handle_get_caller(Request *request) {
    GString *out = g_string_new(nullptr);
    json_begin_object(out, nullptr);
    json_write_string(out, "name", request->caller.name);
    json_write_string(out, "role", role_names[request->caller.role]);
    json_end_object(out);
    reply_send_json(request, MHD_HTTP_OK, out);
}

void handle_get_metrics(Request *request) {
    GString *out = g_string_new(nullptr);
    service_write_metrics(request->service, out);
    metric_write(out, "connections", "gauge", "Open connections.",
                 connection_table_get_count(request->server->connections));
    request_metrics_write(&request->server->metrics, out);
    reply_send_text(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", out);
}

void handle_get_openapi(Request *request) {
    reply_send_borrowed(request, "application/json", api_description->bytes, api_description->size);
}

void handle_get_asset(Request *request) {
    Asset asset;
    if (!asset_find(request->path, &asset)) {
        Error error;
        fail(&error, ERROR_NOT_FOUND, "The web page has no such file.");
        reply_send_error(request, &error);
        return;
    }
    reply_add_header(request, "Content-Security-Policy", ASSET_SECURITY_POLICY);
    reply_send_borrowed(request, asset.content_type, asset.bytes, asset.size);
}
