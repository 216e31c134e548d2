// Runs the known-answer test, and caches programs by the hash of their text.
#include "engine/device/session.h"

#include "base/embedded.h"
#include "stats/summaries/summary.h"

extern const EmbeddedFile known_answer_source[];

enum { MAX_UNUSED_PROGRAM_COUNT = 64 };

typedef struct {
    char *hash;
    DriverHandle program;
    unsigned use_count;
} CachedProgram;

struct DeviceSession {
    DriverChannel channel;
    DeviceCounters *counters;
    DriverHandle summary_program;
    GQueue programs; // of CachedProgram, the most recently used first
};

// The expected values are those of IEEE 754, with rounding to nearest.
static const struct {
    const char *property;
    double operands[3], expected;
} KNOWN_ANSWERS[] = {
    {"a fused multiply-add rounds once", {1 + 0x1p-30, 1 - 0x1p-30, -1}, -0x1p-60},
    {"a product and a sum are not fused", {1 + 0x1p-30, 1 - 0x1p-30, -1}, 0},
    {"sums are not reassociated", {1, 0x1p53, 0x1p53}, 0},
    {"division is correctly rounded", {5, 3}, 0x1.aaaaaaaaaaaabp0},
    {"the square root is correctly rounded", {2}, 0x1.6a09e667f3bcdp0},
    {"subnormal numbers are not flushed", {0x3p-1074, 0.5}, 0x2p-1074},
    {"zeros have signs", {-0.0}, 0.0},
    {"ties round to even", {2.5}, 2},
    {"integers convert with rounding", {1 + 0x3p-43}, 0x1.ff80000000003p61},
    {"integer products have 128 bits", {-1.5, -3}, -0x1.fffcp-768},
};

enum { KNOWN_ANSWER_COUNT = G_N_ELEMENTS(KNOWN_ANSWERS) };

static bool check_answers(const double *answers, DeviceFault *fault) {
    for (size_t i = 0; i < KNOWN_ANSWER_COUNT; i++) {
        uint64_t bits[2];
        memcpy(&bits[0], &answers[i], sizeof *bits);
        memcpy(&bits[1], &KNOWN_ANSWERS[i].expected, sizeof *bits);
        if (bits[0] != bits[1])
            return device_fault_set(fault, FAULT_KNOWN_ANSWER,
                                    "The device failed the test that %s: it returned %a, not %a.",
                                    KNOWN_ANSWERS[i].property, answers[i],
                                    KNOWN_ANSWERS[i].expected);
    }
    return true;
}

static bool run_known_answer_test(const DeviceSession *session, DeviceFault *fault) {
    DriverChannel channel = session->channel;
    double operands[KNOWN_ANSWER_COUNT][3];
    for (size_t i = 0; i < KNOWN_ANSWER_COUNT; i++)
        memcpy(operands[i], KNOWN_ANSWERS[i].operands, sizeof operands[i]);
    const size_t size = KNOWN_ANSWER_COUNT * sizeof(double);
    DriverHandle input = channel_create_buffer(channel, operands, sizeof operands, fault);
    DriverHandle output = input ? channel_create_buffer(channel, nullptr, size, fault) : 0;
    CommandList commands = {.output = {output, 0, size, size, 1}};
    command_list_add_launch(&commands, session->summary_program, "compute_known_answers",
                            KNOWN_ANSWER_COUNT, 1,
                            (KernelArgument[]){BUFFER_ARGUMENT(input), BUFFER_ARGUMENT(output)}, 2);
    return output && channel_run_commands(channel, &commands, fault) &&
           check_answers(channel_get_memory(channel), fault) &&
           channel_release_buffer(channel, input, fault) &&
           channel_release_buffer(channel, output, fault);
}

DeviceSession *session_open(Driver *driver, size_t index, double timeout_seconds,
                            DeviceCounters *counters, DeviceFault *fault) {
    g_autoptr(DeviceSession) session = g_new(DeviceSession, 1);
    *session = (DeviceSession){{driver_ref(driver), CONTROL_CHANNEL, timeout_seconds},
                               .counters = counters};
    if (!channel_open_device(session->channel, index, fault))
        return nullptr;
    g_autoptr(GString) text = g_string_new(nullptr);
    summary_append_source(text);
    g_string_append(text, known_answer_source->bytes);
    session->summary_program = channel_build_program(session->channel, text->str, fault);
    if (!session->summary_program || !run_known_answer_test(session, fault))
        return nullptr;
    return g_steal_pointer(&session);
}

static void free_cached_program(void *entry) {
    g_free(((CachedProgram *)entry)->hash);
    g_free(entry);
}

void session_free(DeviceSession *session) {
    if (!session)
        return;
    g_queue_clear_full(&session->programs, free_cached_program);
    driver_stop(session->channel.driver);
    driver_unref(session->channel.driver);
    g_free(session);
}

DriverChannel session_get_channel(const DeviceSession *session) {
    return session->channel;
}

DriverHandle session_get_summary_program(const DeviceSession *session) {
    return session->summary_program;
}

static char *hash_text(const char *text) {
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
}

static GList *find_program(const DeviceSession *session, const char *hash) {
    GList *link = session->programs.head;
    while (link && strcmp(((CachedProgram *)link->data)->hash, hash) != 0)
        link = link->next;
    return link;
}

bool session_has_program(const DeviceSession *session, const char *text) {
    g_autofree char *hash = hash_text(text);
    return find_program(session, hash);
}

DriverHandle session_acquire_program(DeviceSession *session, const char *text, DeviceFault *fault) {
    g_autofree char *hash = hash_text(text);
    GList *link = find_program(session, hash);
    if (link) {
        session->counters->cache_hit_count++;
        g_queue_unlink(&session->programs, link);
        g_queue_push_head_link(&session->programs, link);
    } else {
        CachedProgram added = {.program = channel_build_program(session->channel, text, fault)};
        if (!added.program)
            return 0;
        session->counters->compilation_count++;
        added.hash = g_steal_pointer(&hash);
        g_queue_push_head(&session->programs, g_memdup2(&added, sizeof added));
    }
    CachedProgram *entry = g_queue_peek_head(&session->programs);
    entry->use_count++;
    return entry->program;
}

bool session_release_program(DeviceSession *session, DriverHandle program, DeviceFault *fault) {
    size_t unused_count = 0;
    CachedProgram *oldest_unused = nullptr;
    for (GList *link = session->programs.head; link; link = link->next) {
        CachedProgram *entry = link->data;
        entry->use_count -= entry->program == program;
        if (entry->use_count == 0) {
            unused_count++;
            oldest_unused = entry;
        }
    }
    if (unused_count <= MAX_UNUSED_PROGRAM_COUNT)
        return true;
    DriverHandle evicted = oldest_unused->program;
    g_queue_remove(&session->programs, oldest_unused);
    free_cached_program(oldest_unused);
    return channel_release_program(session->channel, evicted, fault);
}
