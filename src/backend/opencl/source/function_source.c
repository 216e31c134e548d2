// Writes tables in the layouts of kernel/tables.cl.
#include "backend/opencl/source/function_source.h"

#include "kernels/tables/tables.h"

static size_t add_doubles(SourceWriter *writer, const double *values, size_t count) {
    return writer_add_data(writer, values, count * sizeof *values);
}

static const char *call_continuous_table(SourceWriter *writer, const char *name,
                                         const ContinuousTable *table) {
    const PiecewisePolynomial *polynomial = &table->polynomial;
    size_t count = 1;
    while (isfinite(polynomial->piece_ends[count - 1]))
        count++;
    size_t offset = add_doubles(writer, (double[]){polynomial->start, polynomial->end}, 2);
    add_doubles(writer, polynomial->piece_ends, count);
    writer_add_data(writer, polynomial->pieces, count * sizeof *polynomial->pieces);
    return arena_printf(writer->arena, "%s(DATA(%zu), %zu, %d, a)", name, offset, count,
                        table->link);
}

// Returns the expression of the probability that a quantile function takes.
static const char *get_probability(const FunctionForm *form, bool is_discrete) {
    return !form->converts_log_odds ? "a"
           : is_discrete            ? "convert_log_odds(a, true)"
                                    : "convert_log_odds(a, false)";
}

static const char *call_discrete_table(SourceWriter *writer, const FunctionForm *form) {
    const DiscreteTable *table = form->table;
    size_t offset = add_doubles(writer, (double[]){table->min_u, table->max_u}, 2);
    add_doubles(writer, table->thresholds, table->count);
    add_doubles(writer, table->values, table->count);
    if (table->cell_count > 0)
        writer_add_data(writer, table->guide, (table->cell_count + 2) * sizeof *table->guide);
    return arena_printf(writer->arena, "read_discrete_quantile(DATA(%zu), %zu, %zu, %s)", offset,
                        table->count, table->cell_count, get_probability(form, true));
}

static const char *call_solver(SourceWriter *writer, const FunctionForm *form) {
    bool is_discrete = form->family == FAMILY_POISSON || form->family == FAMILY_BINOMIAL ||
                       form->family == FAMILY_NEGATIVE_BINOMIAL;
    writer->summary->uses_solvers = true;
    return arena_printf(writer->arena, "solve_%s_quantile(%d, %s, b, c)",
                        is_discrete ? "count" : "continuous", form->family,
                        get_probability(form, is_discrete));
}

// Returns the expression of `form` in the operands a, b and c.
static const char *call_form(SourceWriter *writer, const FunctionForm *form) {
    switch (form->kind) {
    case FORM_CONTINUOUS_QUANTILE:
        return call_continuous_table(writer, "read_continuous_quantile", form->table);
    case FORM_LOG_ODDS_QUANTILE:
        return call_continuous_table(writer, "read_log_odds_quantile", form->table);
    case FORM_CONTINUOUS_LOG_ODDS:
        return call_continuous_table(writer, "read_continuous_log_odds", form->table);
    case FORM_DISCRETE_QUANTILE:
        return call_discrete_table(writer, form);
    case FORM_SORTED_QUANTILE: {
        const SortedValues *sorted = form->table;
        return arena_printf(writer->arena, "read_sorted_quantile(DATA(%zu), %zu, a)",
                            add_doubles(writer, sorted->values, sorted->count), sorted->count);
    }
    case FORM_SOLVED_QUANTILE:
        return call_solver(writer, form);
    case FORM_LOGISTIC:
        return "compute_logistic(a)";
    case FORM_NORMAL_SCORE:
        return "compute_normal_score(a)";
    case FORM_NORMAL_LOG_ODDS:
        return "compute_normal_log_odds(a)";
    case FORM_FINITE_LOG_ODDS:
        return arena_printf(writer->arena, "replace_infinities(DATA(%zu), a)",
                            add_doubles(writer, form->table, 2));
    case FORM_RARE_SCALAR:
        return "NAN";
    }
    g_assert_not_reached();
}

unsigned function_source_define(SourceWriter *writer, const Function *function) {
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->function_numbers, function));
    if (number)
        return number;
    number = g_hash_table_size(writer->function_numbers) + 1;
    g_hash_table_insert(writer->function_numbers, (void *)function, GUINT_TO_POINTER(number));
    if (!function->form) {
        writer->summary->unsupported_feature = "a function of a distribution that only Rmath has";
        return number;
    }
    writer->summary->uses_tables = true;
    g_string_append_printf(writer->function_text,
                           "%s double function_%u(global const ulong *data, double a, double b, "
                           "double c) {\nreturn %s;\n}\n",
                           function->form->kind == FORM_SOLVED_QUANTILE ? "NOT_INLINE"
                                                                        : "ELEMENTARY_FUNCTION",
                           number, call_form(writer, function->form));
    return number;
}
