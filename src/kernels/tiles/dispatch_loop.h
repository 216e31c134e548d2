// The tile kernel's dispatch loop. tiles.c includes it once for each size of tile, because a
// function with computed gotos cannot be inlined. Define its name RUN_TILES, and its VECTOR_COUNT.

// Runs `start` on the lanes from `first` to `end`, which are a whole number of tiles.
static void RUN_TILES(const TileInstruction *start, double *slots, size_t stride,
                      const double *registers, size_t first, size_t end) {
    static const void *const labels[] = {[TILE_END] = &&next_tile,
                                         [TILE_LOAD] = &&load,
                                         [TILE_LOAD_REGISTER] = &&load_register,
                                         [TILE_STORE] = &&store,
                                         [TILE_DOTS] = &&dots,
#define TILE_FORM(operation, a, b, c)                                                              \
    [TILE_OPCODE(operation, a, b, c)] = &&TILE_OPCODE(operation, a, b, c),
                                         TILE_FORMS
#undef TILE_FORM
    };
    const size_t vector_count = VECTOR_COUNT;
    const TileInstruction *code = start;
    Tile tile = {slots, stride, registers, first};
    Vec accumulator[TILE_VECTORS];
    double *slot;
    FOR_EACH_VECTOR (i)
        accumulator[i] = vec_splat(0);
    goto *labels[code->opcode];

next_tile:
    tile.first_lane += vector_count * LANES;
    if (tile.first_lane == end)
        return;
    code = start;
    goto *labels[code->opcode];
load:
    slot = locate_slot(tile, code->operands->slot);
    FOR_EACH_VECTOR (i)
        accumulator[i] = vec_load(slot + i * LANES);
    goto *labels[(++code)->opcode];
load_register:
    FOR_EACH_VECTOR (i)
        accumulator[i] = vec_splat(registers[code->operands->register_index]);
    goto *labels[(++code)->opcode];
store:
    slot = locate_slot(tile, code->operands->slot);
    FOR_EACH_VECTOR (i)
        vec_store(slot + i * LANES, accumulator[i]);
    goto *labels[(++code)->opcode];
dots:
    compute_dots(code->operands->dots, slots, stride, tile.first_lane, vector_count);
    FOR_EACH_VECTOR (i)
        accumulator[i] = vec_splat(0); // so that no register is saved around the call
    goto *labels[(++code)->opcode];
#define TILE_FORM(operation, a, b, c)                                                              \
    TILE_OPCODE(operation, a, b, c)                                                                \
        : compute_operation(operation, IN_##a, IN_##b, IN_##c, code->operands, tile, accumulator,  \
                            vector_count);                                                         \
    goto *labels[(++code)->opcode];
    TILE_FORMS
#undef TILE_FORM
}

#undef RUN_TILES
#undef VECTOR_COUNT
