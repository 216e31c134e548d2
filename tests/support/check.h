// What every C test includes: cmocka, a main function, and assertions on doubles.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>
#include <glib.h>

// cmocka's macro would hide the engine's function; fail_msg is rebuilt without it.
#undef fail
#undef fail_msg
#define fail_msg(format, ...)                                                                      \
    do {                                                                                           \
        cm_print_error(format "\n", ##__VA_ARGS__);                                                \
        _fail(__FILE__, __LINE__);                                                                 \
    } while (0)
void cm_print_error(const char *format, ...) G_GNUC_PRINTF(1, 2);

#include "base/error.h"
#include "kernels/kernels.h"

#define TEST(name) static void name([[maybe_unused]] void **state)

// Takes cmocka_unit_test(...) entries, and reports each in TAP.
#define TEST_MAIN(...)                                                                             \
    int main() {                                                                                   \
        Error error;                                                                               \
        if (!kernels_init(&error))                                                                 \
            g_error("%s", error.detail);                                                           \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        setlinebuf(stdout); /* a crash must not lose what was reported before it */                \
        cmocka_set_message_output(CM_OUTPUT_TAP);                                                  \
        return cmocka_run_group_tests(tests, nullptr, nullptr);                                    \
    }

#define assert_near(actual, expected, tolerance)                                                   \
    do {                                                                                           \
        double actual_value = (actual), expected_value = (expected);                               \
        if (!(actual_value == expected_value ||                                                    \
              fabs(actual_value - expected_value) <= (tolerance)))                                 \
            fail_msg("%s is %.17g; expected %.17g", #actual, actual_value, expected_value);        \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("'%s' is not in: %s", part, text);                                            \
    } while (0)
