// Looks up embedded files by URL path.
#include "web/assets.h"

#include <glib.h>
#include <string.h>

#include "base/embedded.h"

extern const EmbeddedFile web_files[];

static const char *get_content_type(const char *name) {
    static const struct {
        const char *suffix, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".json", "application/json"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(name, types[i].suffix))
            return types[i].type;
    return "application/octet-stream";
}

bool asset_find(const char *path, Asset *asset) {
    static const char static_prefix[] = "/static/";
    const char *name = nullptr;
    if (strcmp(path, "/") == 0)
        name = "index.html";
    else if (g_str_has_prefix(path, static_prefix))
        name = path + strlen(static_prefix);
    else
        return false;

    for (const EmbeddedFile *file = web_files; file->name; file++) {
        if (strcmp(file->name, name) == 0) {
            *asset = (Asset){get_content_type(name), file->bytes, file->size};
            return true;
        }
    }
    return false;
}
