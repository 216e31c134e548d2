// Caches random words for the base-2 nested scrambling kernel. The kernel can generate every word
// that a block needs, but a net's blocks share the top levels of its tree and words are cheaper in
// bulk, so a cursor stores as many levels as fit in the CPU cache.
#include "points/nested_binary.h"

#include "points/net.h"

enum {
    BLOCKS_PER_GROUP = 8, // their seeds are generated together
    MAX_TREE_CACHE_BYTES = 1 << 20,
    MAX_PARTIAL_LEVELS = 8, // of a partly cached tree; one more level would cost more than it saves
};

typedef struct {
    uint64_t first_plane_plus_one; // identifies the first plane in `flips`; 0 if unused
    alignas(BLOCK_ALIGNMENT) uint64_t seeds[BLOCKS_PER_GROUP][SEED_PLANES * PLANE_WORDS];
    uint64_t flips[][PLANE_WORDS]; // the cached levels of one tree, or all trees of a group
} TreeCacheEntry;

static size_t count_cached_planes(unsigned levels) {
    return MAX(binary_tree_count_planes(levels), BLOCKS_PER_GROUP);
}

static size_t get_entry_bytes(unsigned levels) {
    return levels ? sizeof(TreeCacheEntry) +
                        count_cached_planes(levels) * sizeof(uint64_t[PLANE_WORDS])
                  : 0;
}

static void generate_planes(RandomStream stream, uint64_t first, size_t count, void *out) {
    kernels_get_active()->points->generate_words(stream, first * PLANE_WORDS, count * PLANE_WORDS,
                                                 out);
}

static void load_cached_planes(PointCursor *cursor, uint64_t block, BinaryTree *tree) {
    unsigned levels = binary_tree_count_levels(cursor->set->digits);
    uint64_t root = block & -binary_tree_count_planes(levels),
             first_plane = root - root % BLOCKS_PER_GROUP;
    bool is_same_group;
    TreeCacheEntry *entry = cursor_get_cache_entry(cursor, tree->stream.coordinate,
                                                   block / BLOCKS_PER_GROUP, &is_same_group);
    if (entry->first_plane_plus_one != first_plane + 1)
        generate_planes(tree->stream, first_plane, count_cached_planes(tree->cached_levels),
                        entry->flips);
    entry->first_plane_plus_one = first_plane + 1;
    tree->flips = entry->flips[root % BLOCKS_PER_GROUP];
    if (tree->cached_levels < levels)
        return;
    if (!is_same_group)
        generate_planes(tree->stream, get_first_seed_plane(block - block % BLOCKS_PER_GROUP),
                        (size_t)BLOCKS_PER_GROUP * SEED_PLANES, entry->seeds);
    tree->seeds = entry->seeds[block % BLOCKS_PER_GROUP];
}

static void draw_nested_strips(PointCursor *cursor, uint32_t coordinate, StripRange rows,
                               double *out) {
    const PointSet *set = cursor->set;
    BinaryTree tree = {.stream = get_stream(set, coordinate, USE_TREE),
                       .cached_levels = set->sampler.cached_levels};
    if (tree.cached_levels > 0)
        load_cached_planes(cursor, rows.first / BLOCK_POINTS, &tree);
    kernels_get_active()->points->scramble_binary_net(net_get_binary(set, coordinate), &tree, rows,
                                                      out);
}

PointSampler make_nested_binary_sampler(const PointSet *set) {
    static_assert((int)MAX_TREE_CACHE_BYTES <= MAX_CACHE_BYTES,
                  "no two coordinates share a cache entry");
    unsigned level_count = binary_tree_count_levels(set->digits);
    while (get_entry_bytes(level_count) * MAX(set->info.spec.dimension, 1) > MAX_TREE_CACHE_BYTES)
        level_count = MIN(level_count - 1, MAX_PARTIAL_LEVELS);
    return (PointSampler){.draw_strips = draw_nested_strips,
                          .cached_levels = level_count,
                          .cache_entry_bytes = get_entry_bytes(level_count),
                          .nanoseconds = 0.2};
}
