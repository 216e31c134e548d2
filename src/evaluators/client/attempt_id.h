// The `id` of an evaluation in ask/tell. It identifies one attempt, so a failure that is reported
// twice consumes one retry. It starts with a letter, so that no spreadsheet or JSON library
// converts it to a number: "e17", its first retry "e17r1", and "p17" in a pilot.
#pragma once

#include "store/answers.h"
#include "json/reader.h"

typedef struct {
    char text[40];
} AttemptId;

// Returns the id of `attempt`.
AttemptId attempt_id_format(CallAttempt attempt);

// Parses `text` into `attempt`. Returns false unless attempt_id_format could have produced it.
bool attempt_id_parse(const char *text, CallAttempt *attempt);

// Reads an id into the CallAttempt at `out`, as the readers of json/reader.h do.
bool json_read_attempt_id(const JsonReader *reader, const Json *value, void *out);
