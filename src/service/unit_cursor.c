// The unit cursor: one batch of units in memory, and for recomputed units a plan and a workspace.
#include "service/unit_cursor.h"

#include "base/text.h"
#include "service/plan_loader.h"
#include "service/unit_source.h"
#include "json/documents.h"

enum {
    VALUES_PER_WRITE = 1024, // formatted between two checks of the page limits
    // For the memory estimate. A pair has three numbers for each output.
    UNIT_TEXT_OVERHEAD_BYTES = 96,
    OUTPUT_TEXT_BYTES = 3 * (NUMBER_TEXT_SIZE + 1),
};

struct UnitCursor {
    TableQuery query;
    Completion opened;
    Arena *arena; // owns the text of `job`
    JobRecord job;
    PlanLoader loader; // it has a plan only for recomputed units
    UnitSource source;
    uint64_t first, next, end;
    bool has_written_header;
};

UnitCursor *unit_cursor_new(Service *service, TableQuery query) {
    UnitCursor *cursor = g_new(UnitCursor, 1);
    *cursor = (UnitCursor){
        .query = query,
        .arena = arena_new(),
        .loader = {service, query.owner, .plans = {{.job = &cursor->job}}},
        .source = {service_get_store(service), query.id, .stop = query.stop},
    };
    return cursor;
}

void unit_cursor_free(UnitCursor *cursor) {
    if (!cursor)
        return;
    unit_source_clear(&cursor->source);
    plan_loader_clear(&cursor->loader);
    arena_free(cursor->arena);
    g_free(cursor);
}

bool unit_cursor_is_at_end(const UnitCursor *cursor) {
    return cursor->next == cursor->end;
}

void unit_cursor_rewind(UnitCursor *cursor) {
    cursor->next = cursor->first;
    cursor->has_written_header = false;
}

static bool is_recomputed(const UnitCursor *cursor) {
    return cursor->first < cursor->end && cursor->job.progress.unit_bytes == 0;
}

TaskKind unit_cursor_get_task_kind(const UnitCursor *cursor) {
    return is_recomputed(cursor) ? TASK_LONG : TASK_READ;
}

// A GString's capacity is up to twice its length.
static uint64_t estimate_text_bytes(const UnitCursor *cursor) {
    double unit_bytes =
        UNIT_TEXT_OVERHEAD_BYTES + (double)cursor->job.protocol.outputs.count * OUTPUT_TEXT_BYTES;
    double max_bytes = (double)table_format_get_limits(cursor->query.format).max_bytes;
    return 2 * (uint64_t)MIN((double)(cursor->end - cursor->first) * unit_bytes, max_bytes);
}

static void handle_plan_loaded(void *context, const Error *load_error) {
    UnitCursor *cursor = context;
    const LoadedPlan *loaded = cursor->loader.plans;
    Error error;
    if (load_error || (loaded->plan && !loaded_plan_check_numerics(loaded, "units", &error))) {
        completion_invoke(cursor->opened, load_error ? load_error : &error);
        return;
    }
    if (loaded->plan)
        cursor->source.workspace = workspace_new(loaded->plan);
    completion_invoke(cursor->opened, nullptr);
}

static bool select_units(UnitCursor *cursor, Error *error) {
    JobRecord *job = &cursor->job;
    if (!service_get_job_metadata(cursor->loader.service, cursor->query.id, cursor->arena, job,
                                  error) ||
        !job_check_ended(job, "its units are not shown", error))
        return false;
    if (job->units_deleted)
        return fail_units_deleted(job->id, error);
    cursor->next = cursor->first = MIN(cursor->query.offset, job->progress.units);
    cursor->end = cursor->first + MIN(cursor->query.limit, job->progress.units - cursor->first);
    return true;
}

void unit_cursor_open(UnitCursor *cursor, Completion done) {
    cursor->opened = done;
    Error error;
    if (!select_units(cursor, &error)) {
        completion_invoke(done, &error);
        return;
    }
    PlanLoader *loader = &cursor->loader;
    loader->fixed_bytes = estimate_text_bytes(cursor) +
                          unit_source_get_max_bytes(&cursor->job, is_recomputed(cursor));
    loader->plan_count = is_recomputed(cursor);
    loader->estimate_bytes = plan_estimate_recompute_bytes;
    loader->task_kind = unit_cursor_get_task_kind(cursor);
    loader->done = (Completion){handle_plan_loaded, cursor};
    plan_loader_start(loader);
}

typedef void UnitFormatter(GString *out, const UnitReader *reader, uint64_t offset, uint64_t count,
                           uint64_t first_index);

// Appends units with `format` until a limit on a page or a piece is reached.
static bool write_units(UnitCursor *cursor, UnitFormatter *format, GString *out, Error *error) {
    PageLimits limits = table_format_get_limits(cursor->query.format);
    Deadline deadline = deadline_from_timeout(limits.max_seconds);
    const UnitReader *reader = &cursor->source.reader;
    while (!unit_cursor_is_at_end(cursor)) {
        if (!unit_source_seek(&cursor->source, cursor->next, error))
            return false;
        uint64_t offset = cursor->next - cursor->source.batch_first;
        uint64_t count = MIN(cursor->end - cursor->next, reader->count - offset);
        count = MIN(count, VALUES_PER_WRITE / reader->output_count + 1);
        format(out, reader, offset, count, cursor->next);
        cursor->next += count;
        if (out->len >= limits.max_bytes || deadline_has_passed(deadline))
            break;
    }
    return true;
}

bool unit_cursor_to_json(UnitCursor *cursor, GString *out, Error *error) {
    json_begin_object(out, nullptr);
    json_begin_array(out, "units");
    if (!write_units(cursor, units_to_json, out, error))
        return false;
    json_end_array(out);
    write_next_offset(out, cursor->next < cursor->job.progress.units, cursor->next);
    json_end_object(out);
    return true;
}

bool unit_cursor_to_csv(UnitCursor *cursor, GString *out, Error *error) {
    const ProtocolRecord *protocol = &cursor->job.protocol;
    if (!cursor->has_written_header)
        units_write_csv_header(out, protocol->unit, protocol->outputs.items);
    cursor->has_written_header = true;
    return write_units(cursor, units_to_csv, out, error);
}
