// The descriptors of designs and randomizations, and the internals that they share. To add one,
// write its file and list its descriptor in registry.c.
#pragma once

#include "kernels/points/points.h"
#include "points/points.h"

constexpr uint64_t MAX_POINTS = UINT64_C(1) << MAX_NET_DIGITS;

// Prevents the stream counters from overflowing, given the words that a row or unit may use.
constexpr uint64_t MAX_ROWS = UINT64_C(1) << 56;

enum { MAX_CACHE_BYTES = 16 << 20 }; // per cursor, for cached randomizations

// Declares an aligned array for one block, with padding that kernels may overrun into.
#define BLOCK_ARRAY(type, name) alignas(BLOCK_ALIGNMENT) type name[BLOCK_POINTS + 2 * STRIP]

// Each use of random words has its own stream. These numbers are part of the stream version.
typedef enum {
    USE_KEY,
    USE_SAMPLES,
    USE_SHIFTS,
    USE_TREE,
    USE_LOW_DIGITS,
    USE_LINEAR_SCRAMBLES,
    USE_DIGITAL_SHIFTS,
    USE_LATTICE,
    USE_SHUFFLES,
} StreamUse;

typedef void DrawStrips(PointCursor *cursor, uint32_t coordinate, StripRange rows, double *out);
typedef void DrawRows(PointCursor *cursor, uint32_t coordinate, uint64_t first, size_t count,
                      double *out);

// The functions that generate a set's coordinates. Exactly one of the three is set.
typedef struct {
    DrawStrips *draw_strips;
    DrawRows *draw_rows;      // any rows, into a BLOCK_ARRAY
    DrawRows *draw_unit_rows; // the same, for rows that lie in one unit
    size_t cache_entry_bytes; // per coordinate; see cursor_get_cache_entry
    bool scrambled;           // for affine.c: whether a matrix precedes the digital shift
    unsigned cached_levels;   // for nested_binary.c: the number of tree levels in a cache entry
    double nanoseconds;
} PointSampler;

typedef struct {
    const char *name;
    // Returns whether the randomization is defined for the design of `set`.
    bool (*applies_to)(const PointSet *set);
    PointSampler (*make_sampler)(const PointSet *set);
} Randomization;

typedef struct {
    const char *name;
    // Validates the spec, fills in its defaults, and builds the design's tables in `set`. It may be
    // null.
    bool (*prepare)(PointSet *set, Error *error);
    // Writes points [first, first + count) before randomization, in [0, 1], to a BLOCK_ARRAY.
    // If n is a power of 2, they lie in one block and start at a multiple of STRIP. It is null
    // if the design has no points until it is randomized.
    void (*write_nodes)(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                        double *out);
} Design;

extern const Design sobol_design, lattice_design, faure_design, halton_design,
    latin_hypercube_design, custom_design;
extern const Randomization nested_randomization, linear_randomization, digital_shift_randomization,
    shift_randomization, permutation_randomization;

// Both arrays are null-terminated. A design's default randomization is the first that applies.
extern const Design *const designs[];
extern const Randomization *const randomizations[];

// Returns the design called `name`; or null, with an error that lists the choices.
const Design *design_find(const char *name, Error *error);

// Likewise, for a randomization.
const Randomization *randomization_find(const char *name, Error *error);

// One coordinate of a digital design. Its n points are the first of `cell_count` = base^digits.
typedef struct {
    uint64_t base, cell_count;
    unsigned digits;
    const double *matrix; // the generating matrix, row-major
} CoordinateNet;

struct PointSet {
    PointSetInfo info;
    const Design *design; // null for independent samples
    PointSampler sampler;
    PhiloxKey key;
    double node_nanoseconds;
    size_t table_bytes; // of `columns`, `matrices`, `nets` and `steps`

    // A digital net has base^digits points. The base is 0 for other designs.
    uint64_t base;
    unsigned digits;
    uint32_t *columns;   // in base 2: each coordinate's BinaryNet
    double *matrices;    // in other bases: each coordinate's generating matrix, row-major
    CoordinateNet *nets; // for Halton points, whose coordinates each have their own base

    uint64_t *steps; // for a lattice: n times each coordinate's increment per row
    // Optional fast path that writes a unit's rows with a random shift already applied.
    void (*write_shifted_nodes)(const PointSet *set, uint32_t coordinate, StripRange rows,
                                uint64_t shift, double *out);
};

typedef struct {
    uint64_t unit_plus_one; // 0 in an unused entry
    uint64_t coordinate;
} CacheTag;

struct PointCursor {
    const PointSet *set;
    size_t cache_entry_count, cache_stride;
    CacheTag *cache_tags;
    char *cache; // each entry is aligned for the kernels
};

// Returns the cache entry of `coordinate`, and tags it with `unit`. Sets `is_cached` to whether it
// already had that tag; if not, the caller must fill the entry.
static inline void *cursor_get_cache_entry(PointCursor *cursor, uint32_t coordinate, uint64_t unit,
                                           bool *is_cached) {
    size_t slot =
        coordinate < cursor->cache_entry_count ? coordinate : cursor->cache_entry_count - 1;
    CacheTag *tag = &cursor->cache_tags[slot];
    *is_cached = tag->unit_plus_one == unit + 1 && tag->coordinate == coordinate;
    *tag = (CacheTag){unit + 1, coordinate};
    return cursor->cache + slot * cursor->cache_stride;
}

// Returns `count` rounded up to a multiple of STRIP.
static inline size_t round_up_to_strips(size_t count) {
    return (count + STRIP - 1) / STRIP * STRIP;
}

// Removes the rows of the first unit from `rows`, and returns them relative to the start of that
// unit. The unit size must be a power of 2, and at least STRIP.
static inline StripRange take_unit_rows(const PointSet *set, StripRange *rows) {
    uint64_t points = set->info.spec.points, first = rows->first & (points - 1);
    size_t count = MIN(rows->count, points - first);
    *rows = (StripRange){rows->first + count, rows->count - count};
    return (StripRange){first, count};
}

// `n` must be positive.
static inline bool is_power_of_two(uint64_t n) {
    return (n & (n - 1)) == 0;
}

// Returns the Philox round keys for `key`.
PhiloxKey philox_expand_key(uint64_t key);

// Returns the key of all streams with this `seed` and `purpose`.
PhiloxKey derive_stream_key(uint64_t seed, uint32_t purpose);

// Returns the stream of `set` for `coordinate` and `use`. It refers to the set's key.
static inline RandomStream get_stream(const PointSet *set, uint32_t coordinate, StreamUse use) {
    return (RandomStream){&set->key, coordinate, use};
}

// Converts `cells`, the cell indexes below `cell_count` of rows [first, first + count), to points
// that are independent and uniform within their cells. `cells` is a BLOCK_ARRAY.
void jitter_cells(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                  uint64_t cell_count, double *cells);

// Returns the sampler for a set with no design. It keeps no state per coordinate.
PointSampler make_independent_sampler(const PointSet *set);

// Checks that `array` has `dimension` columns of numbers in [0, 1], and sets `rows` to its row
// count. Errors name the spec field `field`.
bool validate_point_rows(Array array, const char *field, size_t dimension, uint64_t *rows,
                         Error *error);

// Copies `coordinate` of rows [first, first + count) to `out`, zero-padded to a whole vector.
void copy_point_column(Array array, size_t dimension, uint32_t coordinate, uint64_t first,
                       size_t count, double *out);
