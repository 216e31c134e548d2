// A job's id is its creation time followed by random bits. Ids therefore sort by age without a
// separate index, and none is reused after a backup is restored.
#pragma once

#include <stdint.h>

typedef int64_t JobId; // 0 means no job
typedef JobId SweepId; // of the same form, in a sequence of its own

enum { JOB_ID_LENGTH = 13 };

typedef struct {
    char text[JOB_ID_LENGTH + 1];
} JobIdText;

// Returns a new id for the store time `now`. It exceeds `latest` even if the clock was set back.
JobId job_id_generate(JobId latest, int64_t now);

// Returns the text form of `id`, which sorts as the number does.
JobIdText job_id_to_text(JobId id);

// Returns the id that `text` spells, or 0 if it is not an id.
JobId job_id_parse(const char *text);
