// Writes and reads result files. A file's metadata is the fields of RESULT_HEADER, a
// TaskProvenance, a FrameEntry for each frame, and a checksum of all those.
#include "evaluators/slurm/result_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/bytes.h"

typedef struct {
    uint64_t offset, size, checksum;
} FrameEntry;

typedef struct {
    char *path;
    int descriptor;
    uint64_t key;
    ChunkRange chunks;
    uint64_t chunks_per_frame, file_bytes;
    FrameEntry *frame_table;
    size_t frame_table_bytes;
} ResultFile;

#define RESULT_HEADER(file)                                                                        \
    ((HeaderField[]){                                                                              \
        {"first_chunk", 8, (file)->chunks.first, nullptr},                                         \
        {"chunk_count", 8, (file)->chunks.count, nullptr},                                         \
        {"chunks_per_frame", 8, (file)->chunks_per_frame, nullptr},                                \
        {"file_bytes", 8, (file)->file_bytes, &(file)->file_bytes},                                \
        {},                                                                                        \
    })

struct ResultWriter {
    ResultFile file;
    char *temporary_path; // null once the file is finished
    atomic_uint_fast64_t end_offset;
};

struct ResultReader {
    ResultFile file;
};

char *result_file_get_path(const char *directory, uint64_t task_index) {
    return g_strdup_printf("%s/%" PRIu64 RESULT_SUFFIX, directory, task_index);
}

static void init_file(ResultFile *file, ResultFileId id) {
    ChunkRange chunks = layout_get_task_chunks(id.layout, id.task_index);
    uint64_t frame_count = chunk_range_count_parts(chunks, id.layout->chunks_per_frame);
    *file = (ResultFile){
        .path = result_file_get_path(id.directory, id.task_index),
        .descriptor = -1,
        .key = id.key,
        .chunks = chunks,
        .chunks_per_frame = id.layout->chunks_per_frame,
        .frame_table = g_new0(FrameEntry, frame_count),
        .frame_table_bytes = frame_count * sizeof(FrameEntry),
    };
}

static void clear_file(ResultFile *file) {
    if (file->descriptor >= 0)
        close(file->descriptor);
    g_free(file->frame_table);
    g_free(file->path);
}

static size_t get_metadata_size(ResultFile *file) {
    return header_get_size(RESULT_HEADER(file)) + sizeof(TaskProvenance) + file->frame_table_bytes +
           sizeof(uint64_t);
}

static bool fail_io(const ResultFile *file, const char *participle, Error *error) {
    return fail(error, ERROR_STORAGE, "%s cannot be %s: %s.", file->path, participle,
                g_strerror(errno));
}

static bool write_bytes(const ResultFile *file, const void *data, size_t size, uint64_t offset,
                        Error *error) {
    for (size_t position = 0; position < size;) {
        ssize_t count = pwrite(file->descriptor, (const char *)data + position, size - position,
                               (off_t)(offset + position));
        if (count < 0)
            return fail_io(file, "written", error);
        position += (size_t)count;
    }
    return true;
}

ResultWriter *result_writer_open(ResultFileId id, Error *error) {
    g_autoptr(ResultWriter) writer = g_new(ResultWriter, 1);
    ResultFile *file = &writer->file;
    init_file(file, id);
    writer->end_offset = get_metadata_size(file);
    // The name is unique, because a node that Slurm has marked down may still run the same task.
    writer->temporary_path = g_strconcat(file->path, ".XXXXXX", nullptr);
    file->descriptor = g_mkstemp_full(writer->temporary_path, O_WRONLY | O_CLOEXEC, 0600);
    if (file->descriptor >= 0)
        return g_steal_pointer(&writer);
    fail_io(file, "created", error);
    return nullptr;
}

void result_frame_append_chunk(GByteArray *frame, const Chunk *chunk) {
    g_autoptr(GBytes) bytes = chunk_encode(chunk);
    uint64_t size = g_bytes_get_size(bytes);
    bytes_append(frame, &size, sizeof size);
    bytes_append(frame, g_bytes_get_data(bytes, nullptr), size);
}

bool result_writer_add_frame(ResultWriter *writer, uint64_t frame_index, const GByteArray *frame,
                             Error *error) {
    FrameEntry entry = {atomic_fetch_add(&writer->end_offset, frame->len), frame->len,
                        XXH3_64bits(frame->data, frame->len)};
    writer->file.frame_table[frame_index] = entry;
    return write_bytes(&writer->file, frame->data, entry.size, entry.offset, error);
}

bool result_writer_finish(ResultWriter *writer, const TaskProvenance *provenance, Error *error) {
    ResultFile *file = &writer->file;
    file->file_bytes = writer->end_offset;
    g_autoptr(GByteArray) metadata = g_byte_array_new();
    header_append(metadata, RESULT_HEADER(file));
    bytes_append(metadata, provenance, sizeof *provenance);
    bytes_append(metadata, file->frame_table, file->frame_table_bytes);
    uint64_t checksum = XXH3_64bits_withSeed(metadata->data, metadata->len, file->key);
    bytes_append(metadata, &checksum, sizeof checksum);
    if (!write_bytes(file, metadata->data, metadata->len, 0, error))
        return false;
    if (fsync(file->descriptor) != 0 || rename(writer->temporary_path, file->path) != 0)
        return fail_io(file, "written", error);
    g_clear_pointer(&writer->temporary_path, g_free);
    return true;
}

void result_writer_free(ResultWriter *writer) {
    if (!writer)
        return;
    if (writer->temporary_path && writer->file.descriptor >= 0)
        unlink(writer->temporary_path);
    clear_file(&writer->file);
    g_free(writer->temporary_path);
    g_free(writer);
}

static bool fail_truncated(const ResultFile *file, uint64_t expected_bytes, Error *error) {
    return fail(error, ERROR_STORAGE, "%s is truncated: expected at least %" PRIu64 " bytes.",
                file->path, expected_bytes);
}

// Returns null on an error.
static GBytes *read_bytes(const ResultFile *file, size_t size, uint64_t offset, Error *error) {
    g_autofree char *data = g_malloc(size);
    for (size_t position = 0; position < size;) {
        ssize_t count =
            pread(file->descriptor, data + position, size - position, (off_t)(offset + position));
        if (count < 0)
            fail_io(file, "read", error);
        if (count == 0)
            fail_truncated(file, offset + size, error);
        if (count <= 0)
            return nullptr;
        position += (size_t)count;
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

static bool read_metadata(ResultFile *file, TaskProvenance *provenance, Error *error) {
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->descriptor < 0 && errno == ENOENT)
        return fail(error, ERROR_NOT_FOUND, "%s does not exist.", file->path);
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0)
        return fail_io(file, "read", error);
    g_autoptr(GBytes) metadata = read_bytes(file, get_metadata_size(file), 0, error);
    if (!metadata)
        return false;
    ByteReader reader = byte_reader_from_bytes(metadata);
    uint64_t stored_checksum;
    uint64_t checksum =
        XXH3_64bits_withSeed(reader.next, reader.remaining - sizeof checksum, file->key);
    if (!header_read(&reader, RESULT_HEADER(file), file->path, ERROR_STORAGE, error))
        return false;
    if (!bytes_read(&reader, provenance, sizeof *provenance) ||
        !bytes_read(&reader, file->frame_table, file->frame_table_bytes) ||
        !bytes_read(&reader, &stored_checksum, sizeof stored_checksum) ||
        stored_checksum != checksum)
        return fail(error, ERROR_STORAGE,
                    "%s has a corrupt header, or is the result of a different protocol.",
                    file->path);
    return (uint64_t)status.st_size >= file->file_bytes ||
           fail_truncated(file, file->file_bytes, error);
}

ResultReader *result_reader_open(ResultFileId id, TaskProvenance *provenance, Error *error) {
    ResultReader *reader = g_new(ResultReader, 1);
    init_file(&reader->file, id);
    if (read_metadata(&reader->file, provenance, error))
        return reader;
    result_reader_free(reader);
    return nullptr;
}

void result_reader_free(ResultReader *reader) {
    if (reader)
        clear_file(&reader->file);
    g_free(reader);
}

// Returns the chunks from `first_chunk`, or null unless `frame` holds exactly those of `range`.
static GPtrArray *split_frame(GBytes *frame, ChunkRange range, uint64_t first_chunk) {
    g_autoptr(GPtrArray) chunks = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    ByteReader reader = byte_reader_from_bytes(frame);
    for (uint64_t index = range.first, size; index < chunk_range_get_end(range); index++) {
        if (!bytes_read(&reader, &size, sizeof size) || size > reader.remaining)
            return nullptr;
        size_t offset = g_bytes_get_size(frame) - reader.remaining;
        if (index >= first_chunk)
            g_ptr_array_add(chunks, g_bytes_new_from_bytes(frame, offset, size));
        reader = (ByteReader){reader.next + size, reader.remaining - size};
    }
    return reader.remaining == 0 ? g_steal_pointer(&chunks) : nullptr;
}

GPtrArray *result_reader_read_frame(ResultReader *reader, uint64_t first_chunk, Error *error) {
    const ResultFile *file = &reader->file;
    uint64_t frame_index = (first_chunk - file->chunks.first) / file->chunks_per_frame;
    FrameEntry entry = file->frame_table[frame_index];
    g_autoptr(GBytes) frame = read_bytes(file, entry.size, entry.offset, error);
    if (!frame)
        return nullptr;
    ChunkRange range = chunk_range_get_part(file->chunks, file->chunks_per_frame, frame_index);
    GPtrArray *chunks = nullptr;
    if (XXH3_64bits(g_bytes_get_data(frame, nullptr), entry.size) == entry.checksum)
        chunks = split_frame(frame, range, first_chunk);
    if (!chunks)
        fail(error, ERROR_STORAGE, "Frame %" PRIu64 " of %s is corrupt.", frame_index, file->path);
    return chunks;
}
