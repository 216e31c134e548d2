// Loads or recomputes batches of units.
#include "service/unit_source.h"

#include "kernels/kernels.h"

// A pair has two numbers for each output.
enum { MIN_BATCH_BYTES = 1 << 20, BATCH_BYTES_PER_OUTPUT = 2 * BLOCK_POINTS * sizeof(double) };

void unit_source_clear(UnitSource *source) {
    g_clear_pointer(&source->workspace, workspace_free);
    g_clear_pointer(&source->batch, g_bytes_unref);
}

uint64_t unit_source_get_max_bytes(const JobRecord *job, bool is_recomputed) {
    uint64_t max_bytes = MAX(MIN_BATCH_BYTES, job->protocol.outputs.count * BATCH_BYTES_PER_OUTPUT);
    return is_recomputed ? max_bytes : MIN(max_bytes, job->progress.unit_bytes);
}

bool fail_units_deleted(JobId id, Error *error) {
    return fail(error, ERROR_UNITS_DELETED,
                "The units of job %s have been deleted. A replay would compute them again.",
                job_id_to_text(id).text);
}

static bool has_unit(const UnitSource *source, uint64_t unit) {
    return source->batch && unit - source->batch_first < source->reader.count;
}

bool unit_source_seek(UnitSource *source, uint64_t unit, Error *error) {
    if (has_unit(source, unit))
        return true;
    g_clear_pointer(&source->batch, g_bytes_unref);
    if (source->workspace) {
        UnitBatch batch = units_recompute(source->workspace, unit, source->stop);
        source->batch = batch.bytes;
        source->batch_first = batch.first;
    } else {
        Db *db = store_begin_read(source->store);
        source->batch = jobs_get_units(db, source->job, unit, &source->batch_first);
        if (!store_end_read(source->store, db, error))
            return false;
    }
    if (source->batch && !unit_reader_open(&source->reader, source->batch, error))
        return false;
    // A stored unit is missing only if the job was deleted after the request began.
    return has_unit(source, unit) ||
           (source->workspace ? fail_stopping(error) : fail_units_deleted(source->job, error));
}
