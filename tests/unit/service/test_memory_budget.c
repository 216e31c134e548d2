// The memory budget's admission rules, on MEMORY_JOB of a budget of 1 GiB: 96 MiB for reservations
// of up to 12 MiB, and 288 MiB for larger ones.
#include <stdatomic.h>

#include "service/memory_budget.h"
#include "support/check.h"

constexpr uint64_t MIB = 1 << 20;
constexpr uint64_t JOB_SHARE_BYTES = 384 * MIB;

typedef enum { HOLDER_WAITING, HOLDER_GRANTED, HOLDER_FAILED } HolderState;

typedef struct {
    MemoryReservation *reservation;
    uint64_t bytes;
    _Atomic HolderState state;
} TestHolder;

static MemoryBudget *budget;
static Arena *arena;

static int set_up_budget([[maybe_unused]] void **state) {
    budget = memory_budget_new(1024 * MIB);
    arena = arena_new();
    return 0;
}

static int tear_down_budget([[maybe_unused]] void **state) {
    memory_budget_begin_stop(budget);
    memory_budget_flush(budget);
    arena_free(arena);
    uint64_t leaked_bytes = memory_budget_get_usage(budget, MEMORY_JOB).reserved_bytes;
    memory_budget_free(budget);
    return leaked_bytes != 0;
}

static void record_completion(void *holder, const Error *error) {
    ((TestHolder *)holder)->state = error ? HOLDER_FAILED : HOLDER_GRANTED;
}

static TestHolder *acquire_bytes(OwnerId owner, uint64_t bytes, bool is_pinned) {
    TestHolder *holder = ARENA_NEW(arena, TestHolder, 1);
    holder->bytes = bytes;
    holder->reservation = arena_adopt(arena, memory_reservation_new(budget, MEMORY_JOB, owner),
                                      (GDestroyNotify)memory_reservation_free);
    memory_reservation_set_pinned(holder->reservation, is_pinned);
    memory_reservation_acquire(holder->reservation, bytes, (Completion){record_completion, holder});
    return holder;
}

static TestHolder *acquire_mebibytes(OwnerId owner, uint64_t mebibytes) {
    return acquire_bytes(owner, mebibytes * MIB, false);
}

static HolderState get_state(const TestHolder *holder) {
    memory_budget_flush(budget);
    return holder->state;
}

static void release_holder(const TestHolder *holder) {
    memory_reservation_resize(holder->reservation, 0);
}

// With k held, the next fits if 20 (k + 1) + 20 k / 4 <= 288, that is if k <= 10.
TEST(one_owner_leaves_headroom_for_another) {
    TestHolder *holders[20];
    for (size_t i = 0; i < G_N_ELEMENTS(holders); i++) {
        holders[i] = acquire_mebibytes(1, 20);
        assert_int_equal(get_state(holders[i]), i <= 10 ? HOLDER_GRANTED : HOLDER_WAITING);
    }
    assert_int_equal(get_state(acquire_mebibytes(2, 60)), HOLDER_GRANTED);
    assert_int_equal(get_state(acquire_mebibytes(1, 6)), HOLDER_GRANTED);
    for (size_t i = 0; i < 4; i++)
        release_holder(holders[i]);
    assert_int_equal(get_state(holders[11]), HOLDER_GRANTED);
    assert_int_equal(get_state(holders[13]), HOLDER_WAITING);
}

TEST(waiting_owners_alternate) {
    TestHolder *current = acquire_mebibytes(1, 200), *queued[2][3];
    for (int owner = 0; owner < 2; owner++)
        for (int i = 0; i < 3; i++)
            queued[owner][i] = acquire_mebibytes(owner + 1, 200);
    for (int turn = 0; turn < 6; turn++) {
        TestHolder *next = queued[turn % 2][turn / 2];
        assert_int_equal(get_state(next), HOLDER_WAITING);
        release_holder(current);
        assert_int_equal(get_state(next), HOLDER_GRANTED);
        current = next;
    }
}

TEST(an_oversized_reservation_is_granted_alone_and_delays_no_small_one) {
    TestHolder *earlier = acquire_mebibytes(1, 20), *oversized = acquire_mebibytes(2, 5000);
    TestHolder *later = acquire_mebibytes(3, 20);
    assert_int_equal(get_state(oversized), HOLDER_WAITING);
    assert_int_equal(get_state(later), HOLDER_WAITING); // or a stream of these would starve it
    release_holder(earlier);
    assert_int_equal(get_state(oversized), HOLDER_GRANTED);
    assert_int_equal(get_state(later), HOLDER_WAITING);
    assert_int_equal(get_state(acquire_mebibytes(2, 1)), HOLDER_GRANTED);
    release_holder(oversized);
    assert_int_equal(get_state(later), HOLDER_GRANTED);
}

TEST(only_as_many_holders_yield_as_the_waiter_needs) {
    TestHolder *holders[11];
    for (size_t i = 0; i < G_N_ELEMENTS(holders); i++)
        holders[i] = acquire_mebibytes(1, 20);
    acquire_mebibytes(1, 20);
    assert_false(memory_reservation_should_yield(holders[0]->reservation));
    TestHolder *waiter = acquire_mebibytes(2, 100); // 68 MiB are free
    for (size_t i = 0; i < G_N_ELEMENTS(holders); i++)
        assert_int_equal(memory_reservation_should_yield(holders[i]->reservation), i < 2);
    release_holder(holders[0]);
    release_holder(holders[1]);
    assert_int_equal(get_state(waiter), HOLDER_GRANTED);
}

TEST(pinned_reservations_neither_yield_nor_block_others) {
    TestHolder *pinned = acquire_bytes(1, 100 * MIB, true);
    TestHolder *second_pinned = acquire_bytes(2, 250 * MIB, true);
    assert_int_equal(get_state(second_pinned), HOLDER_WAITING);
    assert_false(memory_reservation_should_yield(pinned->reservation));
    assert_int_equal(get_state(acquire_mebibytes(3, 5000)), HOLDER_GRANTED);
}

TEST(cancellation_and_stopping_fail_the_waits) {
    acquire_mebibytes(1, 100);
    TestHolder *cancelled = acquire_mebibytes(2, 250), *behind = acquire_mebibytes(3, 100);
    TestHolder *last = acquire_mebibytes(4, 100);
    memory_reservation_cancel(cancelled->reservation);
    assert_int_equal(get_state(cancelled), HOLDER_FAILED);
    assert_int_equal(get_state(behind), HOLDER_GRANTED);
    memory_budget_begin_stop(budget);
    assert_int_equal(get_state(last), HOLDER_FAILED);
    assert_int_equal(get_state(acquire_mebibytes(5, 100)), HOLDER_FAILED);
}

// Releases one granted holder at random, and checks that there is one and that all of them fit.
static void release_random_holder(GPtrArray *holders, GRand *random) {
    memory_budget_flush(budget);
    uint64_t granted_bytes = 0;
    size_t granted_count = 0, chosen_index = 0;
    for (size_t i = 0; i < holders->len; i++) {
        const TestHolder *holder = holders->pdata[i];
        if (holder->state != HOLDER_GRANTED)
            continue;
        granted_bytes += holder->bytes;
        if (g_rand_int_range(random, 0, (int)++granted_count) == 0)
            chosen_index = i;
    }
    assert_true(granted_count > 0);
    assert_in_range(granted_bytes, 1, JOB_SHARE_BYTES);
    assert_int_equal(memory_budget_get_usage(budget, MEMORY_JOB).reserved_bytes, granted_bytes);
    release_holder(g_ptr_array_remove_index_fast(holders, chosen_index));
}

TEST(random_reservations_stay_within_the_share_and_are_all_granted) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) holders = g_ptr_array_new();
    for (int i = 0; i < 1500; i++) {
        uint64_t bytes = (uint64_t)exp2(g_rand_double_range(random, 18, 28));
        g_ptr_array_add(holders, acquire_bytes(g_rand_int_range(random, 1, 6), bytes, false));
        if (i % 4 != 0)
            release_random_holder(holders, random);
    }
    while (holders->len > 0)
        release_random_holder(holders, random);
}

#define BUDGET_TEST(name) cmocka_unit_test_setup_teardown(name, set_up_budget, tear_down_budget)

TEST_MAIN(BUDGET_TEST(one_owner_leaves_headroom_for_another), BUDGET_TEST(waiting_owners_alternate),
          BUDGET_TEST(an_oversized_reservation_is_granted_alone_and_delays_no_small_one),
          BUDGET_TEST(only_as_many_holders_yield_as_the_waiter_needs),
          BUDGET_TEST(pinned_reservations_neither_yield_nor_block_others),
          BUDGET_TEST(cancellation_and_stopping_fail_the_waits),
          BUDGET_TEST(random_reservations_stay_within_the_share_and_are_all_granted))
