// Detects the miscompilation of __builtin_constant_p for which meson.build has a workaround.
#include "support/check.h"

typedef struct {
    size_t count, padding[8];
} LargeStruct;

// A call that the optimizer cannot see into, like one to another translation unit.
static void ignore_pointer(void *) {}
static void (*volatile const call_opaque)(void *) = ignore_pointer;

static inline void allocate_by_member(LargeStruct argument) {
    g_free(g_new0(double, argument.count));
    argument.padding[0] = 1;
    call_opaque(&argument);
}

static inline void forward_by_value(LargeStruct argument, int *call_count) {
    allocate_by_member(argument);
    for (size_t i = 0; i < argument.padding[1]; i++)
        call_opaque(call_count);
    ++*call_count;
}

TEST(code_after_an_allocation_sized_by_a_member_is_kept) {
    LargeStruct argument = {3, {0, 2}};
    int call_count = 0;
    forward_by_value(argument, &call_count);
    forward_by_value(argument, &call_count);
    forward_by_value(argument, &call_count);
    assert_int_equal(call_count, 3);
}

TEST_MAIN(cmocka_unit_test(code_after_an_allocation_sized_by_a_member_is_kept))
