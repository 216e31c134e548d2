// An optional accumulator inside an encoded chunk or a checkpoint: its size, and then its bytes.
// Private to the engine.
#pragma once

#include "base/bytes.h"
#include "engine/stage.h"

// Appends `accumulator` to `out`, or an empty record if it is null.
void accumulator_record_append(GByteArray *out, const Accumulator *accumulator);

// Reads a record from `reader`. If `rows.count` is 0 the record must be empty; otherwise it must
// hold `rows` of `stage`, and `*accumulator` is freed and replaced. Fails with ERROR_STORAGE.
bool accumulator_record_read(ByteReader *reader, const Stage *stage, RowRange rows,
                             Accumulator **accumulator, Error *error);
