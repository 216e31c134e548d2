// Known-answer tests of the stream version. If one fails, fix the code and never the answers:
// stored jobs must remain replayable.
#include <stdlib.h>

#include "base/version.h"
#include "point_helpers.h"
#include "points/design.h"

// The expected words are Random123's known answer.
TEST(philox_gives_the_published_words) {
    static const uint64_t expected[] = {0xe169c58d6627e8d5, 0x9b00dbd8bc57ac4c};
    PhiloxKey key = philox_expand_key(0);
    uint64_t buffer[STRIP];
    assert_memory_equal(
        kernels_get_active()->points->generate_words((RandomStream){&key, 0, 0}, 0, 2, buffer),
        expected, sizeof expected);
}

enum { DESIGN, RANDOMIZATION, SEED, PURPOSE, DIMENSION, POINTS, FIRST, COUNT, DIGEST, FIELDS };

static void check_known_answer(const char *line) {
    g_auto(GStrv) fields = g_regex_split_simple(" +", line, 0, 0);
    assert_int_equal(g_strv_length(fields), FIELDS);
    uint64_t numbers[FIELDS];
    for (size_t i = SEED; i < DIGEST; i++)
        numbers[i] = strtoull(fields[i], nullptr, 10);
    bool independent = g_str_equal(fields[DESIGN], "iid");
    g_autoptr(PointSet) set = make_valid_set((PointSpec){
        .design = independent ? nullptr : fields[DESIGN],
        .randomization = independent ? nullptr : fields[RANDOMIZATION],
        .seed = numbers[SEED],
        .purpose = (uint32_t)numbers[PURPOSE],
        .dimension = numbers[DIMENSION],
        .points = numbers[POINTS],
        .units = (numbers[FIRST] + numbers[COUNT]) / numbers[POINTS] + 1,
    });
    g_autoptr(PointCursor) cursor = point_cursor_new(set);
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    for (uint32_t coordinate = 0; coordinate < numbers[DIMENSION]; coordinate++) {
        alignas(BLOCK_ALIGNMENT) double block[BLOCK_POINTS];
        points_draw(cursor, coordinate, numbers[FIRST], numbers[COUNT], block);
        g_checksum_update(digest, (const guchar *)block, (gssize)(numbers[COUNT] * sizeof *block));
    }
    if (!g_str_has_prefix(g_checksum_get_string(digest), fields[DIGEST]))
        fail_msg("%s differs on: %s", kernels_get_active()->name, line);
}

TEST(every_kernel_set_gives_the_known_answers) {
    g_autofree char *path =
        g_strdup_printf(SOURCE_ROOT "/tests/unit/points/stream_%d.txt", STREAM_VERSION);
    g_autofree char *text = nullptr;
    assert_true(g_file_get_contents(path, &text, nullptr, nullptr));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", 0);
    assert_true(g_strv_length(lines) > 1);
    for (const Kernels *const *set = kernels_get_available(); *set; set++) {
        kernels_select(*set);
        for (char **line = lines; *line; line++)
            if (**line != '#')
                check_known_answer(*line);
    }
}

TEST_MAIN(cmocka_unit_test(philox_gives_the_published_words),
          cmocka_unit_test(every_kernel_set_gives_the_known_answers))
