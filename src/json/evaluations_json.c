// A CSV row has its labels, then the inputs, the outputs, the weight, and the calls by simulator.
// The k-th call that an evaluation makes to a simulator has that simulator's k-th group of columns.
#include "json/evaluations_json.h"

#include "base/csv_writer.h"
#include "json/writer.h"

// The columns of the calls to one simulator.
typedef struct {
    const char *name;
    size_t max_call_count, input_count, value_count;
    size_t first_column;
    size_t next_call; // in the row that is being written
} CallColumns;

// The column of each number of one layout's inputs and outputs.
typedef struct {
    size_t *inputs, *outputs;
} LayoutColumns;

struct EvaluationTable {
    Arena *arena; // owns this struct
    const EvaluationLayout *layouts;
    LayoutColumns *layout_columns;
    CallColumns *simulators;
    size_t simulator_count;
    bool has_members, has_calls;
    size_t weight_column;    // SIZE_MAX if there is none
    GPtrArray *column_names; // of the numeric columns
    double *numbers;         // one row of them
};

// Returns the column of `name` in `columns_by_name`, which it adds if necessary.
static size_t find_or_add_column(EvaluationTable *table, GHashTable *columns_by_name,
                                 const char *name) {
    if (!g_hash_table_contains(columns_by_name, name)) {
        g_hash_table_insert(columns_by_name, (void *)name,
                            GSIZE_TO_POINTER(table->column_names->len));
        g_ptr_array_add(table->column_names, (void *)name);
    }
    return GPOINTER_TO_SIZE(g_hash_table_lookup(columns_by_name, name));
}

static size_t *add_input_columns(EvaluationTable *table, GHashTable *columns_by_name,
                                 const EvaluationLayout *layout) {
    size_t element_count = 0;
    for (size_t i = 0; i < layout->input_count; i++)
        element_count += shape_size(layout->inputs[i].array.shape);
    size_t *columns = ARENA_NEW(table->arena, size_t, element_count), *next = columns;
    for (const NamedArray *input = layout->inputs; input < layout->inputs + layout->input_count;
         input++)
        for (size_t k = 0; k < shape_size(input->array.shape); k++)
            *next++ = find_or_add_column(
                table, columns_by_name,
                shape_format_element_name(input->array.shape, input->name, k, table->arena));
    return columns;
}

static size_t *add_output_columns(EvaluationTable *table, GHashTable *columns_by_name,
                                  const EvaluationLayout *layout) {
    size_t *columns = ARENA_NEW(table->arena, size_t, layout->output_count);
    for (size_t i = 0; i < layout->output_count; i++)
        columns[i] = find_or_add_column(table, columns_by_name, layout->outputs[i]);
    return columns;
}

// Raises the sizes of the table's simulators to cover the calls of `program`.
static void measure_calls(EvaluationTable *table, const Program *program) {
    const Graph *graph = program_get_graph(program);
    g_autofree size_t *call_counts = g_new0(size_t, table->simulator_count);
    for (NodeId id = 0; id < graph_get_node_count(graph); id++) {
        const Node *node = graph_get_node(graph, id);
        if (node->kind != NODE_CALL)
            continue;
        size_t repeat_count = 1;
        for (LoopId loop = node->loop; loop != NO_LOOP; loop = graph_get_loop(graph, loop)->parent)
            repeat_count *= graph_get_loop(graph, loop)->trip_count;
        CallColumns *columns = &table->simulators[node->call.simulator];
        call_counts[node->call.simulator] += repeat_count;
        columns->max_call_count = MAX(columns->max_call_count, call_counts[node->call.simulator]);
        columns->input_count = node->operand_count - 1;
        columns->value_count = node->call.result_count;
        table->has_calls = true;
    }
}

static void add_call_columns(EvaluationTable *table, CallColumns *columns) {
    columns->first_column = table->column_names->len;
    Shape calls = {columns->max_call_count > 1, {columns->max_call_count}};
    for (size_t call = 0; call < columns->max_call_count; call++) {
        const char *prefix = shape_format_element_name(calls, columns->name, call, table->arena);
        for (size_t i = 0; i < columns->input_count; i++)
            g_ptr_array_add(table->column_names,
                            arena_printf(table->arena, "%s.input[%zu]", prefix, i));
        for (size_t i = 0; i < columns->value_count; i++)
            g_ptr_array_add(table->column_names,
                            arena_printf(table->arena, "%s.output[%zu]", prefix, i));
    }
}

static void add_columns(EvaluationTable *table, size_t layout_count) {
    g_autoptr(GHashTable) inputs = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) outputs = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < layout_count; i++)
        table->layout_columns[i].inputs = add_input_columns(table, inputs, &table->layouts[i]);
    bool is_weighted = false;
    for (size_t i = 0; i < layout_count; i++) {
        const EvaluationLayout *layout = &table->layouts[i];
        table->layout_columns[i].outputs = add_output_columns(table, outputs, layout);
        table->has_members |= layout->has_members;
        is_weighted |= layout->is_weighted;
        measure_calls(table, layout->program);
    }
    table->weight_column = is_weighted ? table->column_names->len : SIZE_MAX;
    if (is_weighted)
        g_ptr_array_add(table->column_names, "weight");
    for (size_t i = 0; i < table->simulator_count; i++)
        add_call_columns(table, &table->simulators[i]);
}

EvaluationTable *evaluation_table_new(const Plan *plan, const EvaluationLayout *layouts,
                                      size_t count) {
    const FrozenFields *frozen = &plan_get_info(plan)->protocol->frozen;
    size_t simulator_count = MAX(frozen->simulator_count, 1);
    Arena *arena = arena_new();
    EvaluationTable *table = ARENA_NEW(arena, EvaluationTable, 1);
    *table = (EvaluationTable){
        .arena = arena,
        .layouts = layouts,
        .layout_columns = ARENA_NEW(arena, LayoutColumns, count),
        .simulators = ARENA_NEW(arena, CallColumns, simulator_count),
        .simulator_count = simulator_count,
        .column_names = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
    };
    for (size_t i = 0; i < simulator_count; i++)
        table->simulators[i].name = frozen->simulator_count ? frozen->simulators[i].name : "client";
    add_columns(table, count);
    table->numbers = ARENA_NEW(arena, double, table->column_names->len);
    return table;
}

void evaluation_table_free(EvaluationTable *table) {
    if (table)
        arena_free(table->arena);
}

void evaluation_table_write_header(const EvaluationTable *table, GString *out) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, "index");
    g_ptr_array_add(names, "unit");
    if (table->has_members)
        g_ptr_array_add(names, "member");
    g_ptr_array_add(names, "status");
    g_ptr_array_extend(names, table->column_names, nullptr, nullptr);
    if (table->has_calls)
        g_ptr_array_add(names, "error");
    csv_write_header(out, (const char *const *)names->pdata, names->len);
}

// Returns the first failure among the calls, or null.
static const char *fill_call_columns(EvaluationTable *table, const ExportedEvaluation *evaluation) {
    const char *failure = nullptr;
    for (size_t i = 0; i < table->simulator_count; i++)
        table->simulators[i].next_call = 0;
    for (size_t i = 0; i < evaluation->call_count; i++) {
        const ExportedCall *call = &evaluation->calls[i];
        CallColumns *columns = &table->simulators[call->simulator];
        double *cells = table->numbers + columns->first_column +
                        columns->next_call++ * (columns->input_count + columns->value_count);
        for (size_t k = 0; k < columns->input_count; k++)
            cells[k] = call->input[k];
        for (size_t k = 0; call->values && k < columns->value_count; k++)
            cells[columns->input_count + k] = call->values[k];
        failure = failure ? failure : call->failure;
    }
    return failure;
}

static void fill_model_columns(EvaluationTable *table, const EvaluationRow *row) {
    const EvaluationLayout *layout = &table->layouts[row->layout_index];
    const LayoutColumns *columns = &table->layout_columns[row->layout_index];
    const size_t *column = columns->inputs;
    for (size_t i = 0; i < layout->input_count; i++)
        for (size_t k = 0; k < shape_size(row->inputs[i].array.shape); k++)
            table->numbers[*column++] = row->inputs[i].array.values[k];
    for (size_t i = 0; i < layout->output_count; i++)
        table->numbers[columns->outputs[i]] = row->outputs[i];
    if (table->weight_column != SIZE_MAX)
        table->numbers[table->weight_column] = row->weight;
}

void evaluation_to_csv(GString *out, EvaluationTable *table, const ExportedEvaluation *evaluation) {
    const EvaluationRow *row = evaluation->row;
    for (size_t i = 0; i < table->column_names->len; i++)
        table->numbers[i] = NAN;
    fill_model_columns(table, row);
    const char *failure = fill_call_columns(table, evaluation);
    csv_write_integer(out, row->index);
    csv_write_integer(out, row->unit);
    if (table->has_members)
        csv_write_integer(out, row->member);
    csv_write_text(out, evaluation_state_names[row->state]);
    for (size_t i = 0; i < table->column_names->len; i++)
        csv_write_number(out, table->numbers[i]);
    if (table->has_calls)
        csv_write_text(out, failure);
    csv_end_row(out);
}

static void write_calls(GString *out, const EvaluationTable *table,
                        const ExportedEvaluation *evaluation) {
    json_begin_array(out, "calls");
    for (size_t i = 0; i < evaluation->call_count; i++) {
        const ExportedCall *call = &evaluation->calls[i];
        json_begin_object(out, nullptr);
        json_write_string(out, "simulator", table->simulators[call->simulator].name);
        json_write_numbers(out, "input", call->input, call->input_count);
        json_write_array(out, "output", (Array){{1, {call->value_count}}, call->values});
        if (call->failure)
            json_write_string(out, "error", call->failure);
        json_end_object(out);
    }
    json_end_array(out);
}

void evaluation_to_json(GString *out, EvaluationTable *table,
                        const ExportedEvaluation *evaluation) {
    const EvaluationRow *row = evaluation->row;
    const EvaluationLayout *layout = &table->layouts[row->layout_index];
    json_begin_object(out, nullptr);
    json_write_integer(out, "index", row->index);
    json_write_integer(out, "unit", row->unit);
    if (table->has_members)
        json_write_integer(out, "member", row->member);
    json_write_string(out, "status", evaluation_state_names[row->state]);
    json_write_named_arrays(out, "inputs", row->inputs, layout->input_count);
    json_begin_object(out, "outputs");
    for (size_t i = 0; i < layout->output_count; i++)
        json_write_number(out, layout->outputs[i], row->outputs[i]);
    json_end_object(out);
    if (table->weight_column != SIZE_MAX)
        json_write_number(out, "weight", row->weight);
    if (table->has_calls)
        write_calls(out, table, evaluation);
    json_end_object(out);
}
