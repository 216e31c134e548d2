// A task's result file: a header, a table of frames, and the frames in any order. The header with
// the table has one checksum and each frame another, so neither the writer nor the reader holds
// more than a few frames in memory.
#pragma once

#include "evaluators/slurm/manifest.h"

#define RESULT_SUFFIX ".result"

// Identifies a result file, and its expected contents.
typedef struct {
    const char *directory;
    uint64_t key; // see manifest_compute_key
    const TaskLayout *layout;
    uint64_t task_index;
} ResultFileId;

// Where and how a task ran, for the daemon's log. It is stored in its memory representation.
typedef struct {
    char node[64], kernels[16];
    char device[128]; // empty if the task used none
    uint64_t thread_count;
    double seconds;
} TaskProvenance;

// Returns the path of a task's result file, for g_free.
char *result_file_get_path(const char *directory, uint64_t task_index);

// Appends the encoding of `chunk` to `frame`. A frame is the chunks of its range, in order.
void result_frame_append_chunk(GByteArray *frame, const Chunk *chunk);

typedef struct ResultWriter ResultWriter;

// Creates a temporary file for the result `id`.
ResultWriter *result_writer_open(ResultFileId id, Error *error);

// Writes the frame `frame_index`. Several threads may write different frames concurrently.
bool result_writer_add_frame(ResultWriter *writer, uint64_t frame_index, const GByteArray *frame,
                             Error *error);

// Writes the header, syncs the file, and then renames it to its final path.
bool result_writer_finish(ResultWriter *writer, const TaskProvenance *provenance, Error *error);

// Frees `writer`, which may be null, and deletes its file unless that was finished.
void result_writer_free(ResultWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ResultWriter, result_writer_free)

typedef struct ResultReader ResultReader;

// Opens the result `id`, verifies its header, and fills `provenance`. A missing file is an
// ERROR_NOT_FOUND.
ResultReader *result_reader_open(ResultFileId id, TaskProvenance *provenance, Error *error);

// Closes and frees `reader`, which may be null.
void result_reader_free(ResultReader *reader);

// Returns a new array of the encoded chunks, as GBytes, from `first_chunk` to the end of its frame.
GPtrArray *result_reader_read_frame(ResultReader *reader, uint64_t first_chunk, Error *error);
