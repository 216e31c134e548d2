// The kernel that kernel_source.h specifies. The generated evaluate_task precedes it.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
evaluate_blocks(global const ulong *restrict data, ulong first_block, uint block_count,
                global double *restrict values, ulong column_stride,
                global double *restrict scratch) {
    local Tile tile;
    scratch += get_group_id(0) * SCRATCH_LENGTH * GROUP_LANES;
    ROLLED
    for (uint task = get_group_id(0); task < block_count * TASKS_PER_BLOCK;
         task += get_num_groups(0)) {
        Block block = {(global const PointHeader *)data, &tile, first_block + task / TASKS_PER_BLOCK};
        evaluate_task(block, task % TASKS_PER_BLOCK, data,
                      values + (ulong)(task / TASKS_PER_BLOCK) * BLOCK_POINTS, column_stride, scratch);
    }
}
