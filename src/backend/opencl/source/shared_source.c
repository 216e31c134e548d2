// Expands #include directives among the embedded files, since a driver has no access to them.
#include "backend/opencl/source/shared_source.h"

#include <string.h>

#include "base/embedded.h"

extern const EmbeddedFile shared_source_files[];

static const EmbeddedFile *find_file(const char *path) {
    g_autofree char *name = g_path_get_basename(path);
    for (const EmbeddedFile *file = shared_source_files; file->name; file++)
        if (g_str_equal(file->name, name))
            return file;
    g_assert(g_str_has_prefix(path, "numerics/vec"));
    return nullptr;
}

void shared_source_append(GString *text, const char *path) {
    const EmbeddedFile *file = find_file(path);
    g_autofree char *marker = g_strdup_printf("// File: %s\n", path);
    if (!file || strstr(text->str, marker))
        return;
    g_string_append(text, marker);
    g_auto(GStrv) lines = g_strsplit(file->bytes, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "#include \"")) {
            g_auto(GStrv) parts = g_strsplit(*line, "\"", 3);
            shared_source_append(text, parts[1]);
        } else if (!g_str_has_prefix(*line, "#include <") && !g_str_equal(*line, "#pragma once")) {
            g_string_append(text, *line);
            g_string_append_c(text, '\n');
        }
    }
}
