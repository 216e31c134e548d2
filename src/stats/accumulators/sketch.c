// Builds sketches by a partial quicksort, and merges them by a linear merge and compaction.
#include "stats/accumulators/sketch.h"

#include <math.h>

#include "kernels/kernels.h"
#include "kernels/sums/sums.h"
#include "stats/accumulators/hash.h"

// The window around a quantile's rank in one chunk that contains the quantile of the whole run,
// except with negligible probability: its half-width is the sum of these two terms.
constexpr int WINDOW_STANDARD_ERRORS = 10;
constexpr int WINDOW_RANKS = 16;

enum { MIN_CLUSTERED_ITEMS = 2048, MAX_INSERTION_SORT_COUNT = 12 };

// The state of one compaction pass, which visits ranges of ranks in increasing order.
typedef struct {
    const SketchConfig *sketch_config;
    double total;
    size_t next; // the index of the first quantile that is not below the current range
    uint64_t key;
    double *scratch; // for partition_values
} Compaction;

static double get_max_weight(const Compaction *compaction, size_t quantile, double distance) {
    double p = compaction->sketch_config->probabilities[quantile], excess = distance - WINDOW_RANKS;
    bool is_outside_window = excess > 0 && excess * excess > WINDOW_STANDARD_ERRORS *
                                                                 WINDOW_STANDARD_ERRORS *
                                                                 compaction->total * p * (1 - p);
    return is_outside_window && compaction->sketch_config->is_exchangeable
               ? INFINITY
               : compaction->sketch_config->coarseness * distance;
}

static bool can_compact(Compaction *compaction, double weight_below, double weight) {
    const SketchConfig *sketch_config = compaction->sketch_config;
    const double *p = sketch_config->probabilities, total = compaction->total;
    if (!sketch_config->is_exchangeable && weight * MIN_CLUSTERED_ITEMS > total)
        return false;
    while (compaction->next < sketch_config->count && p[compaction->next] * total < weight_below)
        compaction->next++;
    size_t next = compaction->next;
    return (next == 0 ||
            weight <= get_max_weight(compaction, next - 1, weight_below - p[next - 1] * total)) &&
           (next == sketch_config->count ||
            weight <= get_max_weight(compaction, next, p[next] * total - (weight_below + weight)));
}

static uint64_t draw_below(Compaction *compaction, uint64_t bound) {
    return hash_to_range(++compaction->key, bound);
}

static size_t partition_values(const Compaction *compaction, double *values, size_t count,
                               double pivot) {
    return kernels_get_active()->sums->partition_values(values, count, pivot, compaction->scratch);
}

static double choose_pivot(Compaction *compaction, const double *values, size_t count) {
    double a = values[draw_below(compaction, count)], b = values[draw_below(compaction, count)];
    double c = values[draw_below(compaction, count)];
    return CLAMP(c, MIN(a, b), MAX(a, b));
}

static void append_item(Sketch *sketch, SketchItem item) {
    if (sketch->count == 0 || sketch->items[sketch->count - 1].value != item.value) {
        sketch->items[sketch->count++] = item;
        return;
    }
    sketch->items[sketch->count - 1].weight += item.weight;
    sketch->items[sketch->count - 1].residual += item.residual;
}

// Returns one item for the `count` `values`.
static SketchItem summarize_values(Compaction *compaction, const double *values, size_t count) {
    SketchItem item = {values[draw_below(compaction, count)], count, 0};
    double sums[4] = {}; // independent, so that the additions overlap
    for (size_t i = 0; compaction->sketch_config->has_residuals && i < count; i++)
        sums[i % 4] += values[i] - item.value;
    item.residual = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return item;
}

// Returns `kept` with the values that `absorbed` represents.
static SketchItem absorb_item(const Compaction *compaction, SketchItem kept, SketchItem absorbed) {
    kept.weight += absorbed.weight;
    if (compaction->sketch_config->has_residuals)
        kept.residual += absorbed.residual + absorbed.weight * (absorbed.value - kept.value);
    return kept;
}

static void append_sorted(Sketch *sketch, double *values, size_t count) {
    for (size_t i = 1; i < count; i++) {
        double larger = values[i];
        for (size_t j = 0; j < i; j++) {
            double smaller = MIN(values[j], larger);
            larger = MAX(values[j], larger);
            values[j] = smaller;
        }
        values[i] = larger;
    }
    for (size_t i = 0; i < count; i++)
        append_item(sketch, (SketchItem){values[i], 1, 0});
}

// A quicksort that stops recursing at each range of ranks that may be compacted into one item.
static void compact_values(Compaction *compaction, double *values, size_t first, size_t end,
                           Sketch *sketch) {
    while (first < end) {
        size_t count = end - first;
        if (can_compact(compaction, first, count)) {
            append_item(sketch, summarize_values(compaction, values + first, count));
            return;
        }
        if (count <= MAX_INSERTION_SORT_COUNT) {
            append_sorted(sketch, values + first, count);
            return;
        }
        double pivot = choose_pivot(compaction, values + first, count);
        size_t lower_count = partition_values(compaction, values + first, count, pivot);
        if (lower_count > 0) {
            compact_values(compaction, values, first, first + lower_count, sketch);
        } else {
            lower_count =
                partition_values(compaction, values + first, count, nextafter(pivot, INFINITY));
            append_item(sketch, (SketchItem){pivot, lower_count, 0});
        }
        first += lower_count;
    }
}

Sketch sketch_from_values(double *values, size_t count, const SketchConfig *sketch_config,
                          uint64_t key) {
    g_autofree double *scratch = g_new(double, count);
    Compaction compaction = {sketch_config, count, .key = hash_to_range(key, UINT64_MAX),
                             .scratch = scratch};
    Sketch sketch = {g_new(SketchItem, count), 0};
    compact_values(&compaction, values, 0, count, &sketch);
    return sketch;
}

static void compact_items(Compaction *compaction, Sketch *sketch) {
    SketchItem *last = sketch->items;
    double weight_below = 0;
    for (const SketchItem *item = last + 1; item < sketch->items + sketch->count; item++) {
        double weight = last->weight + item->weight;
        if (!can_compact(compaction, weight_below, weight)) {
            weight_below += last->weight;
            *++last = *item;
            continue;
        }
        bool is_replaced = (double)draw_below(compaction, weight) < item->weight;
        *last = is_replaced ? absorb_item(compaction, *item, *last)
                            : absorb_item(compaction, *last, *item);
    }
    sketch->count = last + 1 - sketch->items;
}

void sketch_merge(Sketch *sketch, Sketch other, const SketchConfig *sketch_config, uint64_t key) {
    if (other.count == 0)
        return;
    Sketch merged = {g_new(SketchItem, sketch->count + other.count), 0};
    Compaction compaction = {sketch_config, 0, .key = ~hash_to_range(key, UINT64_MAX)};
    for (size_t i = 0, j = 0; i < sketch->count || j < other.count;) {
        bool is_from_first = j == other.count ||
                             (i < sketch->count && sketch->items[i].value < other.items[j].value);
        SketchItem item = is_from_first ? sketch->items[i++] : other.items[j++];
        append_item(&merged, item);
        compaction.total += item.weight;
    }
    if (sketch_config)
        compact_items(&compaction, &merged);
    sketch_clear(sketch);
    *sketch = (Sketch){g_renew(SketchItem, merged.items, merged.count), merged.count};
}

// After compaction, two adjacent items weigh more than get_max_weight allows. So on each side of a
// quantile, every two items multiply the distance from it by more than 1 + coarseness, and add at
// least 2 to it, up to the end of the window.
size_t sketch_get_max_count(const SketchConfig *sketch_config, uint64_t value_count) {
    const double total = (double)value_count, coarseness = sketch_config->coarseness;
    double window = WINDOW_RANKS + WINDOW_STANDARD_ERRORS * sqrt(total) / 2;
    double distance = sketch_config->is_exchangeable ? window : total;
    double geometric_pairs = log(fmax(distance * coarseness / 2, 1)) / log1p(coarseness);
    double per_side = 2 / coarseness + 2 * geometric_pairs + 6;
    double count = 2 * per_side * (double)sketch_config->count;
    return (size_t)fmin(total,
                        count + (sketch_config->is_exchangeable ? 0 : 2 * MIN_CLUSTERED_ITEMS));
}

void sketch_clear(Sketch *sketch) {
    g_free(sketch->items);
}

void sketch_accumulate_weights(Sketch *sketch) {
    for (size_t i = 1; i < sketch->count; i++)
        sketch->items[i].weight += sketch->items[i - 1].weight;
}

// Returns the number of items whose value and cumulative weight are both below those of `bound`.
static size_t count_items_before(Sketch accumulated, SketchItem bound) {
    size_t low = 0, high = accumulated.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        SketchItem item = accumulated.items[middle];
        if (item.value < bound.value && item.weight < bound.weight)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

double sketch_count_below(Sketch accumulated, double value, bool or_equal) {
    SketchItem bound = {or_equal ? nextafter(value, INFINITY) : value, INFINITY, 0};
    size_t count = count_items_before(accumulated, bound);
    return count > 0 ? accumulated.items[count - 1].weight : 0;
}

double sketch_find_value(Sketch accumulated, double rank) {
    size_t index = count_items_before(accumulated, (SketchItem){INFINITY, rank, 0});
    return rank >= 1 && index < accumulated.count ? accumulated.items[index].value : NAN;
}

double sketch_sum_excess(Sketch accumulated, double threshold) {
    double sum = 0, weight_below = 0;
    for (const SketchItem *item = accumulated.items; item < accumulated.items + accumulated.count;
         item++) {
        sum += fmax((item->weight - weight_below) * (item->value - threshold) + item->residual, 0);
        weight_below = item->weight;
    }
    return sum;
}
