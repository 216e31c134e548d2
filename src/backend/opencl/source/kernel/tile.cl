// A work-group evaluates one block. Its work-items generate a few coordinates of all its rows
// together, into the slots of a tile in local memory, and then each evaluates its own rows.
//
// The generated source defines GROUP_SIZE, LANE_MEMBERS, SLOT_COUNT, HAS_TENT, and
// HAS_UNALIGNED_UNITS, which is false if a unit has a power of two of blocks. A sampler defines
// SamplerState before it includes this file, and the three functions that it declares.
#include "backend/opencl/source/kernel/point_header.h"
#include "numerics/generators.h"
#include "numerics/normal_quantile.h"
#include "numerics/uniforms.h"

#define ITEM (GROUP_SIZE > 1 ? (uint)get_local_id(0) : 0U)
#define ITEM_ROWS (BLOCK_POINTS / GROUP_SIZE)
#define ITEM_LANES (ITEM_ROWS * LANE_MEMBERS)
#define BATCH_ROWS (ITEM_ROWS < 4 ? ITEM_ROWS : 4)
#define SLOT_STRIDE (BLOCK_POINTS + 1) // so that slots start in different memory banks

// A tile has 150 tail values on average. Only a degenerate lattice exceeds this, and gets NaN.
#define TAIL_CAPACITY 512

// Shares `count` tasks among the work-items.
#define FOR_EACH_TASK(task, count) ROLLED for (uint task = ITEM; task < (count); task += GROUP_SIZE)

// A lane is one member of one of a work-item's rows.
#if ITEM_ROWS <= 4
#define FOR_EACH_LANE UNROLLED for (uint lane = 0; lane < ITEM_LANES; lane++)
#else
#define FOR_EACH_LANE ROLLED for (uint lane = 0; lane < ITEM_LANES; lane++)
#endif
#define LANE_ROW (lane % ITEM_ROWS * GROUP_SIZE + ITEM)
#define LANE_MEMBER (lane / ITEM_ROWS)

#if GROUP_SIZE > 1
#define synchronize_items() barrier(CLK_LOCAL_MEM_FENCE)
#else
#define synchronize_items()
#endif

typedef union {
    double value;
    ulong word;
    uint halves[2]; // the low one first
} TileEntry;

typedef struct {
    TileEntry entries[SLOT_COUNT * SLOT_STRIDE];
    SamplerState sampler;
    uint coordinates[SLOT_COUNT];
    uint tail_count, vote;
    ushort tails[TAIL_CAPACITY]; // the entries that need the normal quantile's tail formula
} Tile;

typedef struct {
    global const PointHeader *points;
    local Tile *tile;
    ulong index;
} Block;

// One work-item calls this when `slot` has been assigned `coordinate`.
VEC_INLINE void sampler_prepare_slot(Block block, uint slot, uint coordinate);

// All work-items then call this, after a barrier. It ends with a barrier if it writes anything.
VEC_INLINE void sampler_prepare_rows(Block block, uint slot_count);

// Then the work-item of `row` calls this. It reads no entry of the tile but the row's own.
VEC_INLINE double sampler_get_uniform(Block block, uint slot, uint row);

// Returns the table of `coordinate`, whose contents depend on the sampler.
VEC_INLINE global const uint *get_coordinate_table(Block block, uint coordinate) {
    return (global const uint *)(block.points + 1) + coordinate * block.points->table_stride;
}

// Returns words 2 * counter and 2 * counter + 1 of the sampler's stream for `coordinate`.
VEC_INLINE WordPair generate_words(Block block, uint coordinate, ulong counter) {
    PhiloxState state = philox_start(counter, coordinate, STREAM_USE);
    UNROLLED
    for (uint round = 0; round < PHILOX_ROUNDS; round++) {
        ulong key = block.points->round_keys[round];
        state = philox_apply_round(state, key, key >> 32);
    }
    return philox_get_words(state);
}

// Returns word `index` of that stream.
VEC_INLINE ulong generate_word(Block block, uint coordinate, ulong index) {
    WordPair words = generate_words(block, coordinate, index / 2);
    return index % 2 ? words.odd : words.even;
}

// Returns the XOR of columns[j] over the set bits j of `index`, which are among the lowest `count`.
VEC_INLINE uint span_columns(global const uint *columns, uint index, uint count) {
    uint sum = 0;
    for (uint j = 0; j < count; j++)
        sum ^= columns[j] & -(index >> j & 1);
    return sum;
}

// Returns the unscrambled digits of the block's first point, the first digit least significant.
VEC_INLINE uint get_first_point(Block block, global const uint *columns) {
    uint digits = max(block.points->digits, (uint)BLOCK_DIGITS);
    return span_columns(columns + BLOCK_DIGITS, (uint)block.index, digits - BLOCK_DIGITS);
}

VEC_INLINE local TileEntry *get_entry(Block block, uint slot, uint row) {
    return &block.tile->entries[slot * SLOT_STRIDE + row];
}

// The arguments of a function that may not be inlined, which takes a Block by its members.
#define BLOCK_MEMBERS block.points, block.tile, block.index

// Makes `slot` hold `coordinate` after the next fill_slots. One work-item calls it for each slot.
FILL_FUNCTION void assign_slot(global const PointHeader *points, local Tile *tile, ulong block_index, uint slot, uint coordinate) {
    Block block = {points, tile, block_index};
    block.tile->coordinates[slot] = coordinate;
    if (slot == 0)
        block.tile->tail_count = 0;
    sampler_prepare_slot(block, slot, coordinate);
}

VEC_INLINE double draw_uniform(Block block, uint slot, uint row) {
    double u = sampler_get_uniform(block, slot, row);
    return HAS_TENT ? fold_and_clamp_uniform(u, true) : u;
}

// Fills the first `slot_count` slots of BATCH_ROWS rows with central normal quantiles. A tail
// probability is left as it is, and queued.
VEC_INLINE void draw_central_quantiles(Block block, uint slot_count, uint first_row) {
    uint tail_bits = 0;
    UNROLLED_BY(2) // more values then share each load of a coefficient
    for (uint slot = 0; slot < slot_count; slot++) {
        double p[BATCH_ROWS];
        UNROLLED
        for (uint i = 0; i < BATCH_ROWS; i++)
            p[i] = draw_uniform(block, slot, first_row + i * GROUP_SIZE);
        UNROLLED
        for (uint i = 0; i < BATCH_ROWS; i++) {
            bool is_in_tail = is_in_normal_tail(p[i]);
            double z = compute_central_quantile(p[i]);
            get_entry(block, slot, first_row + i * GROUP_SIZE)->value = is_in_tail ? p[i] : z;
            tail_bits |= is_in_tail ? 1U << (slot * BATCH_ROWS + i) : 0;
        }
    }
    uint index = tail_bits ? atomic_add(&block.tile->tail_count, popcount(tail_bits)) : 0;
    for (; tail_bits; index++) {
        uint bit = 31 - clz(tail_bits);
        uint entry = bit / BATCH_ROWS * SLOT_STRIDE + first_row + bit % BATCH_ROWS * GROUP_SIZE;
        tail_bits ^= 1U << bit;
        if (index < TAIL_CAPACITY)
            block.tile->tails[index] = entry;
        else
            block.tile->entries[entry].value = NAN;
    }
}

// Fills the first `slot_count` slots: the first `normal_count` with normal quantiles, and the
// others with uniforms. All work-items call it. The few tail values are computed together, since
// otherwise 70% of the warps would run both formulas.
FILL_FUNCTION void fill_slots(global const PointHeader *points, local Tile *tile, ulong block_index,
                              uint slot_count, uint normal_count) {
    Block block = {points, tile, block_index};
    synchronize_items();
    sampler_prepare_rows(block, slot_count);
    for (uint batch = 0; normal_count > 0 && batch < ITEM_ROWS; batch += BATCH_ROWS)
        draw_central_quantiles(block, normal_count, batch * GROUP_SIZE + ITEM);
    for (uint slot = normal_count; slot < slot_count; slot++)
        for (uint i = 0; i < ITEM_ROWS; i++)
            get_entry(block, slot, i * GROUP_SIZE + ITEM)->value =
                draw_uniform(block, slot, i * GROUP_SIZE + ITEM);
    synchronize_items();
    if (normal_count == 0)
        return;
    FOR_EACH_TASK (task, min(tile->tail_count, (uint)TAIL_CAPACITY)) {
        local TileEntry *entry = &tile->entries[tile->tails[task]];
        entry->value = compute_tail_quantile(entry->value, compute_tail_radius(entry->value));
    }
    synchronize_items();
}

// Returns whether `condition` holds in any work-item. All of them call it.
VEC_INLINE bool is_true_in_any_item(Block block, bool condition) {
    synchronize_items();
    if (ITEM == 0)
        block.tile->vote = 0;
    synchronize_items();
    if (condition)
        atomic_or(&block.tile->vote, 1U);
    synchronize_items();
    return block.tile->vote;
}
