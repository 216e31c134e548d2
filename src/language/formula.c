// A derived value and its derivatives, as one graph for the reference evaluator.
//
// The gradient is taken in reverse mode, and the Hessian in forward mode over that. To keep the
// graph linear in the size of the expression, run-time parameters select what is computed. They
// are, in order: the mean of each output of the model; a direction, whose product with the Hessian
// is computed; and a weight for each singularity, whose weighted sum is differentiated.
#include "language/formula.h"

#include <string.h>

#include "ir/algebra.h"
#include "ir/passes/differentiate.h"
#include "ir/passes/margins.h"
#include "ir/rewriter.h"
#include "language/formula_lowering.h"

struct Formula {
    Graph *graph; // its arena owns the formula
    NodeId value;
    size_t *outputs; // the indices of those that it reads
    size_t output_count;
    NodeId *singularities;
    size_t singularity_count;
    uint32_t first_direction, first_weight;                 // indices of run-time parameters
    NodeId gradient, hessian_product, singularity_gradient; // arrays, by output of the model
};

// Lists the outputs that the formula reads, and its singularities.
static void find_outputs_and_singularities(Formula *formula) {
    Graph *graph = formula->graph;
    g_autoptr(Regions) regions = regions_new(graph, &formula->value, 1);
    NodeList nodes = regions_get_nodes(regions, NO_LOOP);
    formula->outputs = ARENA_NEW(graph_get_arena(graph), size_t, formula->first_direction);
    formula->singularities = ARENA_NEW(graph_get_arena(graph), NodeId, nodes.count);
    g_autoptr(GHashTable) margins = g_hash_table_new(nullptr, nullptr);
    for (size_t i = 0; i < nodes.count; i++) {
        const Node node = *graph_get_node(graph, nodes.items[i]);
        if (node.kind == NODE_PARAMETER) {
            formula->outputs[formula->output_count++] = node.index;
        } else if (node.kind == NODE_OPERATION) {
            NodeId operands[MAX_OPERANDS] = {};
            memcpy(operands, graph_get_operands(graph, nodes.items[i]),
                   node.operand_count * sizeof *operands);
            NodeId margin = make_margin(graph, node.operation, operands);
            if (!graph_is_constant(graph, margin, nullptr) &&
                g_hash_table_add(margins, GUINT_TO_POINTER(margin)))
                formula->singularities[formula->singularity_count++] = margin;
        }
    }
}

static bool build_derivatives(Formula *formula, Error *error) {
    Graph *graph = formula->graph;
    DerivativeVariables variables = {.parameter_count = formula->first_direction};
    NodeId direction =
        graph_make_parameter(graph, formula->first_direction, variables.parameter_count);
    formula->first_weight = formula->first_direction + variables.parameter_count;
    NodeId weighted_sum = make_constant(graph, 0);
    for (uint32_t i = 0; i < formula->singularity_count; i++) {
        NodeId weight = graph_make_parameter(graph, formula->first_weight + i, 0);
        weighted_sum =
            make_sum(graph, weighted_sum, make_product(graph, weight, formula->singularities[i]));
    }
    return graph_differentiate_reverse(graph, &formula->value, &variables, &formula->gradient,
                                       error) &&
           graph_differentiate_forward(graph, &formula->gradient, 1, &variables, direction,
                                       &formula->hessian_product, error) &&
           graph_differentiate_reverse(graph, &weighted_sum, &variables,
                                       &formula->singularity_gradient, error);
}

Formula *formula_compile(const char *text, const Model *model, const ModelSource *source,
                         const Limits *limits, Error *error) {
    NodeId value;
    g_autoptr(Graph) lowered = formula_lower(text, model, source, limits, &value, error);
    if (lowered) {
        // The copy has no node limit, so that the limit applies to the expression alone.
        Graph *graph = graph_copy_roots(lowered, &value, 1, &value);
        g_autoptr(Formula) formula = ARENA_NEW(graph_get_arena(graph), Formula, 1);
        *formula = (Formula){graph, value,
                             .first_direction = (uint32_t)model_get_info(model)->output_count};
        find_outputs_and_singularities(formula);
        if (build_derivatives(formula, error))
            return g_steal_pointer(&formula);
    }
    error_set_field(error, "derived");
    return nullptr;
}

void formula_free(Formula *formula) {
    if (formula)
        graph_free(formula->graph);
}

size_t formula_get_outputs(const Formula *formula, const size_t **outputs) {
    *outputs = formula->outputs;
    return formula->output_count;
}

size_t formula_count_singularities(const Formula *formula) {
    return formula->singularity_count;
}

// Evaluates `root` at `means`. Among the direction and the weights, only run-time parameter
// `*selected` is 1; with null, all are 0. The caller frees the result.
static Evaluation *evaluate_root(const Formula *formula, NodeId root, const double *means,
                                 const size_t *selected) {
    g_autofree double *parameters =
        g_new0(double, formula->first_weight + formula->singularity_count);
    for (size_t k = 0; k < formula->output_count; k++)
        parameters[formula->outputs[k]] = means[k];
    if (selected)
        parameters[*selected] = 1;
    return evaluation_new(formula->graph, &root, 1, &(EvaluationInputs){.parameters = parameters});
}

static double evaluate_scalar(const Formula *formula, NodeId root, const double *means) {
    g_autoptr(Evaluation) evaluation = evaluate_root(formula, root, means, nullptr);
    return evaluation_get_value(evaluation, root);
}

// Writes the elements of the array `root` for the outputs that the formula reads.
static void evaluate_derivatives(const Formula *formula, NodeId root, const double *means,
                                 const size_t *selected, double *derivatives) {
    g_autoptr(Evaluation) evaluation = evaluate_root(formula, root, means, selected);
    for (size_t k = 0; k < formula->output_count; k++)
        derivatives[k] = evaluation_get_element(evaluation, root, formula->outputs[k]);
}

double formula_evaluate(const Formula *formula, const double *means, double *gradient,
                        double *hessian) {
    size_t count = formula->output_count;
    if (gradient)
        evaluate_derivatives(formula, formula->gradient, means, nullptr, gradient);
    for (size_t row = 0; hessian && row < count; row++) {
        size_t selected = formula->first_direction + formula->outputs[row];
        evaluate_derivatives(formula, formula->hessian_product, means, &selected,
                             hessian + row * count);
        for (size_t column = 0; column < row; column++)
            hessian[column * count + row] = hessian[row * count + column];
    }
    return evaluate_scalar(formula, formula->value, means);
}

double formula_evaluate_singularity(const Formula *formula, size_t index, const double *means,
                                    double *gradient) {
    if (gradient)
        evaluate_derivatives(formula, formula->singularity_gradient, means,
                             &(size_t){formula->first_weight + index}, gradient);
    return evaluate_scalar(formula, formula->singularities[index], means);
}
