// The CSV file of --units-file.
#include "cli/units_file.h"

#include <errno.h>

#include "cli/terminal.h"
#include "json/documents.h"

static void write_text(UnitsFile *file, const GString *text) {
    if (!file->write_errno && fwrite(text->str, 1, text->len, file->stream) < text->len)
        file->write_errno = errno;
}

bool units_file_open(UnitsFile *file, const Plan *plan, Error *error) {
    const PlanInfo *info = plan_get_info(plan);
    if (!file->path)
        return true;
    if (info->protocol->method == METHOD_PILOT || info->protocol->keep == KEEP_SUMMARIES)
        return fail(error, ERROR_INAPPLICABLE_FIELD,
                    "There are no units for --units-file in a pilot, or with `keep: summaries`.");
    if (info->is_tuning)
        return true;
    file->stream = fopen(file->path, "wxe");
    if (!file->stream)
        return fail(error, ERROR_CONFLICT, "Cannot create %s: %s.", file->path, g_strerror(errno));
    g_autoptr(GString) text = g_string_new(nullptr);
    units_write_csv_header(text, info->unit, model_get_info(info->model)->outputs);
    write_text(file, text);
    return true;
}

void units_file_write(UnitsFile *file, const UnitBatch *units) {
    UnitReader reader;
    if (!file->stream || !units->count || !unit_reader_open(&reader, units->bytes, &(Error){}))
        return;
    g_autoptr(GString) text = g_string_new(nullptr);
    units_to_csv(text, &reader, 0, units->count, units->first);
    write_text(file, text);
}

bool units_file_close(UnitsFile *file) {
    if (file->stream && fclose(g_steal_pointer(&file->stream)) != 0 && !file->write_errno)
        file->write_errno = errno;
    if (!file->write_errno)
        return true;
    report_notice("Cannot write %s: %s.", file->path, g_strerror(file->write_errno));
    remove(file->path);
    return false;
}
