// The serving order of the fair queue.
#include "base/fair_queue.h"
#include "support/check.h"

// The owner of an item is its letter, ignoring case.
static FairQueue *create_queue(char *items, FairQueueEntry *entries) {
    FairQueue *queue = fair_queue_new();
    for (size_t i = 0; items[i]; i++)
        fair_queue_push(queue, &entries[i], g_ascii_tolower(items[i]), &items[i]);
    return queue;
}

static char get_letter(const FairQueueEntry *entry) {
    return *(const char *)fair_queue_entry_get_item(entry);
}

TEST(owners_and_their_entries_are_served_in_rotation) {
    char items[] = "aAbc", served[10] = {};
    FairQueueEntry entries[4];
    g_autoptr(FairQueue) queue = create_queue(items, entries);
    for (size_t i = 0; i < 9; i++) {
        FairQueueEntry *entry = fair_queue_get_first(queue);
        served[i] = get_letter(entry);
        fair_queue_rotate(queue, entry);
    }
    assert_string_equal(served, "abcAbcabc");
}

TEST(iteration_skips_entries_or_owners_until_all_are_removed) {
    char items[] = "abAB", visited[5] = {};
    FairQueueEntry entries[4];
    g_autoptr(FairQueue) queue = create_queue(items, entries);
    size_t count = 0;
    for (FairQueueEntry *entry = fair_queue_get_first(queue); entry;
         entry = fair_queue_get_next(entry))
        visited[count++] = get_letter(entry);
    assert_string_equal(visited, "aAbB");
    assert_int_equal(get_letter(fair_queue_get_next_owner(&entries[0])), 'b');
    for (size_t i = 0; i < 4; i++) {
        assert_false(fair_queue_is_empty(queue));
        fair_queue_remove(queue, &entries[i]);
        assert_false(fair_queue_entry_is_queued(&entries[i]));
    }
    assert_true(fair_queue_is_empty(queue));
}

TEST_MAIN(cmocka_unit_test(owners_and_their_entries_are_served_in_rotation),
          cmocka_unit_test(iteration_skips_entries_or_owners_until_all_are_removed))
