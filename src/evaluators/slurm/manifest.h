// The input of a task: the frozen protocol and a manifest, as two files in a stage's directory.
#pragma once

#include "engine/chunk.h"
#include "evaluators/slurm/fingerprint.h"

#define PROTOCOL_FILE "protocol.json"
#define MANIFEST_FILE "order.json"

typedef struct {
    uint64_t first, count;
} ChunkRange;

// The division of a stage's chunks into tasks of equal size, and of each task into frames. One
// thread computes a frame, and one checksum covers it.
typedef struct {
    ChunkRange chunks;
    uint64_t chunks_per_task, chunks_per_frame;
    uint64_t chunk_bytes; // the encoded size of the first chunk
} TaskLayout;

typedef struct {
    NumericsFingerprint fingerprint;
    Limits limits;
    TaskLayout layout;
} TaskManifest;

// Returns the number of parts of `part_size` chunks that cover `range`; the last may be shorter.
static inline uint64_t chunk_range_count_parts(ChunkRange range, uint64_t part_size) {
    return (range.count + part_size - 1) / part_size;
}

// Returns the part `index` of those.
static inline ChunkRange chunk_range_get_part(ChunkRange range, uint64_t part_size,
                                              uint64_t index) {
    uint64_t offset = index * part_size;
    return (ChunkRange){range.first + offset, MIN(part_size, range.count - offset)};
}

// Returns the index of the first chunk after `range`.
static inline uint64_t chunk_range_get_end(ChunkRange range) {
    return range.first + range.count;
}

// Returns the number of tasks in `layout`.
static inline uint64_t layout_count_tasks(const TaskLayout *layout) {
    return chunk_range_count_parts(layout->chunks, layout->chunks_per_task);
}

// Returns the chunks that the task `task_index` computes.
static inline ChunkRange layout_get_task_chunks(const TaskLayout *layout, uint64_t task_index) {
    return chunk_range_get_part(layout->chunks, layout->chunks_per_task, task_index);
}

// Returns the number of tasks that end at or before `chunk_index`, which may be outside `layout`.
static inline uint64_t layout_count_tasks_before(const TaskLayout *layout, uint64_t chunk_index) {
    if (chunk_index >= chunk_range_get_end(layout->chunks))
        return layout_count_tasks(layout);
    return (MAX(chunk_index, layout->chunks.first) - layout->chunks.first) /
           layout->chunks_per_task;
}

// Returns a hash of `protocol` and `fingerprint`. It seeds the checksum of every result file, so a
// result of a different protocol or fingerprint is rejected.
uint64_t manifest_compute_key(GBytes *protocol, const NumericsFingerprint *fingerprint);

// Returns the contents of MANIFEST_FILE, which the caller owns.
GBytes *manifest_to_json(const TaskManifest *manifest);

// Reads MANIFEST_FILE in `directory`. A different numerics version is an ERROR_VERSION_MISMATCH.
bool manifest_read(const char *directory, TaskManifest *manifest, Error *error);

// Returns the contents of the file `name` in `directory`, which the caller owns.
GBytes *shared_file_read(const char *directory, const char *name, Error *error);

// Atomically replaces the file `name` in `directory`, unless it already contains `bytes`.
bool shared_file_write(const char *directory, const char *name, GBytes *bytes, Error *error);
