// Stores a coordinate layout as a sorted list of ranges, each of one input or a repetition.
#include "ir/coordinates.h"

// A range ends where the next one starts.
typedef struct {
    uint32_t first;
    uint32_t input;  // if `period` is 0
    uint32_t period; // otherwise the range repeats the `period` coordinates that precede it
} CoordinateRange;

struct CoordinateLayout {
    GArray *ranges; // of CoordinateRange
    uint32_t dimension;
};

CoordinateLayout *coordinate_layout_new() {
    CoordinateLayout *layout = g_new(CoordinateLayout, 1);
    *layout = (CoordinateLayout){.ranges = g_array_new(false, false, sizeof(CoordinateRange))};
    return layout;
}

void coordinate_layout_free(CoordinateLayout *layout) {
    if (!layout)
        return;
    g_array_unref(layout->ranges);
    g_free(layout);
}

static const CoordinateRange *get_range(const CoordinateLayout *layout, size_t index) {
    return &g_array_index(layout->ranges, CoordinateRange, index);
}

static void append_range(CoordinateLayout *layout, CoordinateRange range, uint32_t count) {
    if (count > 0)
        g_array_append_val(layout->ranges, range);
    layout->dimension += count;
}

uint32_t coordinate_layout_append(CoordinateLayout *layout, uint32_t input, uint32_t count) {
    uint32_t first = layout->dimension;
    append_range(layout, (CoordinateRange){.first = first, .input = input}, count);
    return first;
}

void coordinate_layout_repeat(CoordinateLayout *layout, uint32_t first, uint32_t trip_count) {
    uint32_t period = layout->dimension - first;
    append_range(layout, (CoordinateRange){.first = layout->dimension, .period = period},
                 period * (trip_count - 1));
}

void coordinate_layout_truncate(CoordinateLayout *layout, uint32_t dimension) {
    guint count = layout->ranges->len;
    while (count > 0 && get_range(layout, count - 1)->first >= dimension)
        count--;
    g_array_set_size(layout->ranges, count);
    layout->dimension = MIN(layout->dimension, dimension);
}

uint32_t coordinate_layout_get_dimension(const CoordinateLayout *layout) {
    return layout->dimension;
}

static const CoordinateRange *find_range(const CoordinateLayout *layout, uint32_t coordinate) {
    size_t low = 0, high = layout->ranges->len;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (get_range(layout, middle)->first <= coordinate)
            low = middle;
        else
            high = middle;
    }
    return get_range(layout, low);
}

uint32_t coordinate_layout_find_input(const CoordinateLayout *layout, uint32_t coordinate) {
    const CoordinateRange *range = find_range(layout, coordinate);
    while (range->period > 0) {
        coordinate = range->first - range->period + (coordinate - range->first) % range->period;
        range = find_range(layout, coordinate);
    }
    return range->input;
}
