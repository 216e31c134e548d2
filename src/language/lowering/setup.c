// Creates and frees a compiler.
#include "ir/algebra.h"
#include "language/compiled.h"
#include "language/lowering/inputs.h"
#include "language/lowering/lowering.h"

enum { MIN_STEP_BUDGET = 100000 }; // so that a low limit on steps still admits tables of constants

static bool bind_params(Compiler *compiler) {
    const ModelSource *source = compiler->source;
    for (size_t i = 0; i < source->param_count; i++) {
        Variable *variable = &get_named_binding(compiler, source->params[i].name)->variable;
        variable->initial_value = &source->params[i].array;
        variable->is_unread_param = true;
    }
    uint32_t parameter_count = 0;
    for (size_t i = 0; i < source->runtime_param_count; i++) {
        Variable *variable = &get_named_binding(compiler, source->runtime_params[i])->variable;
        if (!variable->is_unread_param || variable->is_runtime_param)
            return fail_field(compiler->error, ERROR_INVALID_VALUE, "params",
                              "The run-time param '%s' is not in params, or is named twice.",
                              variable->name);
        variable->is_runtime_param = true;
        variable->parameter_index = parameter_count;
        parameter_count += (uint32_t)shape_size(variable->initial_value->shape);
    }
    return true;
}

bool compiler_init(Compiler *compiler, const char *text, const ModelSource *source,
                   const Limits *limits, Error *error) {
    Graph *graph = graph_new(limits->steps);
    Arena *arena = arena_new();
    *compiler = (Compiler){
        .source = source,
        .limits = limits,
        .error = error,
        .graph = graph,

        .zero = make_constant(graph, 0),
        .one = make_constant(graph, 1),
        .lower_expression = dispatch_expression,
        .lower_block = dispatch_block,
        .arena = arena,
        .symbols = symbol_table_new(arena),
        .bindings = g_ptr_array_new(),
        .temporaries = g_ptr_array_new(),
        .draws = g_array_new(false, false, sizeof(InputDraw)),
        .sampled_names = g_ptr_array_new(),
        .loop_origins = g_ptr_array_new(),
        .knot_lookups = g_array_new(false, false, sizeof(KnotLookup)),
        .layout = arena_adopt(graph_get_arena(graph), coordinate_layout_new(),
                              (GDestroyNotify)coordinate_layout_free),
        .simulator_used = ARENA_NEW(graph_get_arena(graph), bool, source->simulator_count),
        .step_budget = CLAMP(limits->steps, MIN_STEP_BUDGET, UINT32_MAX),
    };
    compiler->control = (ControlState){
        .mask = compiler->one, .unroll_factor = 1, .coordinate_offset = compiler->zero};
    if (!parse_script(text, arena, compiler->symbols, compiler->step_budget, &compiler->script,
                      error))
        return false;
    compiler_set_current_node(compiler, compiler->script.block);
    return bind_params(compiler);
}

void compiler_clear(Compiler *compiler) {
    for (size_t i = 0; i < compiler->bindings->len; i++)
        value_unref(((Binding *)compiler->bindings->pdata[i])->variable.state.value);
    for (size_t i = 0; i < compiler->draws->len; i++)
        value_unref(g_array_index(compiler->draws, InputDraw, i).value);
    release_temporaries(compiler, 0, nullptr);
    g_ptr_array_unref(compiler->bindings);
    g_ptr_array_unref(compiler->temporaries);
    g_array_unref(compiler->draws);
    g_ptr_array_unref(compiler->sampled_names);
    g_ptr_array_unref(compiler->loop_origins);
    g_array_unref(compiler->knot_lookups);
    graph_free(compiler->graph);
    arena_free(compiler->arena);
}
