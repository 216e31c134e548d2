// Follows a list's cursors.
#include "cli/listing.h"

#include "cli/job_filter.h"
#include "cli/terminal.h"
#include "json/writer.h"

ExitStatus print_collection(const char *collection, Table *table,
                            void (*add_row)(Table *table, const Json *item)) {
    g_autoptr(Client) client = client_new();
    g_autoptr(GString) json = g_string_new("{");
    g_autoptr(GString) path = g_string_new(nullptr);
    g_autofree char *cursor = nullptr;
    size_t item_count = 0;
    json_begin_array(json, collection);
    do {
        g_string_printf(path, "/v1/%s?limit=1000", collection);
        append_query_parameter(path, "cursor", cursor);
        g_autoptr(Json) page = client_send_request(client, (ClientRequest){.path = path->str});
        if (!page)
            return client_get_status(client);
        JSON_FOR_EACH (item, json_get_member(page, collection)) {
            json_write_value(json, nullptr, item);
            add_row(table, item);
            item_count++;
        }
        g_free(cursor);
        cursor = g_strdup(json_get_string(json_get_member(page, "next")));
    } while (cursor);
    g_autoptr(GString) text = g_string_new(nullptr);
    if (json_output_requested)
        g_string_printf(text, "%s],\"next\":null}\n", json->str);
    else if (item_count > 0)
        table_append(text, table);
    else
        g_string_printf(text, "No %s.\n", collection);
    print_text(text->str, text->len);
    return STATUS_OK;
}
