// Encodes the batches that units.h reads. Private to the engine.
#pragma once

#include "engine/stage.h"
#include "engine/units.h"

// Returns an upper bound on the size of one batch of `unit_count` units of `stage`.
size_t units_get_max_batch_bytes(const Stage *stage, uint64_t unit_count);

// Returns an upper bound on the size of all batches of `stage`, saturated at UINT64_MAX.
uint64_t units_get_max_stage_bytes(const Stage *stage);

typedef struct {
    const Stage *stage;
    uint64_t first_unit, count, capacity;
    unsigned char *data;
    bool has_statuses; // some status is not UNIT_OK
} UnitWriter;

// Returns a writer for at most `capacity` units of `stage`, from the job's unit `first_unit`.
UnitWriter unit_writer_open(const Stage *stage, uint64_t first_unit, uint64_t capacity);

// Frees the buffer of `writer`, if it has one.
void unit_writer_discard(UnitWriter *writer);

// Appends `count` units from columns[member * output_count + output], where `output_count`
// includes the hidden outputs.
void unit_writer_add(UnitWriter *writer, const double *const *columns, size_t count);

// Appends a failed unit, whose values are NaN.
void unit_writer_add_failed(UnitWriter *writer);

// Sets the status of the job's `unit`, unless it has a more severe one. The unit need not have been
// added yet.
void unit_writer_set_status(UnitWriter *writer, uint64_t unit, UnitStatus status);

// Returns the batch, which takes ownership of the writer's buffer.
UnitBatch unit_writer_close(UnitWriter *writer);
