// Generates random array expressions together with their values, computed in C, and compares the
// compiled values. All numbers are small integers, so the comparison is exact.
#include "unit/language/models.h"

enum { AXIS_LENGTH = 3, DEPTH = 4, STATEMENT_COUNT = 4 };
enum { OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM };

// `elements` is broadcast to a square matrix.
typedef struct {
    const char *text;
    int precedence;
    double elements[AXIS_LENGTH][AXIS_LENGTH];
} Expression;

typedef struct {
    GRand *random;
    Arena *arena;
    Expression variables[3]; // one of each rank
    bool has_overflowed;
} ExpressionGenerator;

#define FOR_EACH_ELEMENT(i, j)                                                                     \
    for (int cell = 0, i = 0, j = 0; cell < AXIS_LENGTH * AXIS_LENGTH;                             \
         cell++, i = cell / AXIS_LENGTH, j = cell % AXIS_LENGTH)

static Expression generate_expression(ExpressionGenerator *generator, int rank, int depth);

static int draw_below(ExpressionGenerator *generator, int count) {
    return g_rand_int_range(generator->random, 0, count);
}

// Adds parentheses only where Python requires them.
static const char *format_operand(ExpressionGenerator *generator, Expression expression,
                                  int precedence) {
    return expression.precedence >= precedence
               ? expression.text
               : arena_printf(generator->arena, "(%s)", expression.text);
}

static double modulo(double a, double b) {
    return b == 0 ? NAN : a - b * floor(a / b);
}

static Expression generate_binary(ExpressionGenerator *generator, int rank, int depth) {
    static const char *const operators[] = {"or", "and", "<", ">=", "==", "+", "-", "*", "%"};
    static const int levels[] = {OR,  AND, COMPARISON, COMPARISON, COMPARISON,
                                 SUM, SUM, PRODUCT,    PRODUCT};
    int operator_index = draw_below(generator, G_N_ELEMENTS(operators)),
        level = levels[operator_index], is_left_full_rank = draw_below(generator, 2);
    Expression a = generate_expression(
        generator, is_left_full_rank ? rank : draw_below(generator, rank + 1), depth);
    Expression b = generate_expression(
        generator, is_left_full_rank ? draw_below(generator, rank + 1) : rank, depth);
    bool is_ambiguous = level == OR && g_ascii_isdigit(*b.text); // as in x == 1 or 2
    Expression expression = {
        arena_printf(generator->arena, "%s %s %s",
                     format_operand(generator, a, level + (level == COMPARISON)),
                     operators[operator_index],
                     format_operand(generator, b, is_ambiguous ? ATOM + 1 : level + 1)),
        .precedence = level};
    FOR_EACH_ELEMENT(i, j) {
        double x = a.elements[i][j], y = b.elements[i][j];
        double results[] = {x || y, x && y, x < y, x >= y,      x == y,
                            x + y,  x - y,  x * y, modulo(x, y)};
        expression.elements[i][j] = isnan(x + y) ? NAN : results[operator_index];
    }
    return expression;
}

static Expression generate_unary(ExpressionGenerator *generator, int rank, int depth) {
    Expression a = generate_expression(generator, rank, depth), expression = a;
    int operator_index = draw_below(generator, 3);
    expression.precedence = (int[]){SIGN, NOT, POWER}[operator_index];
    expression.text =
        operator_index == 2
            ? arena_printf(generator->arena, "%s^2", format_operand(generator, a, ATOM))
            : arena_printf(generator->arena, "%s%s", operator_index ? "not " : "-",
                           format_operand(generator, a, expression.precedence));
    FOR_EACH_ELEMENT(i, j) {
        double x = a.elements[i][j];
        expression.elements[i][j] = isnan(x) ? NAN : (double[]){-x, !x, x * x}[operator_index];
    }
    return expression;
}

static Expression generate_where(ExpressionGenerator *generator, int rank, int depth) {
    Expression condition = generate_expression(generator, draw_below(generator, rank + 1), depth);
    Expression a = generate_expression(generator, rank, depth),
               b = generate_expression(generator, draw_below(generator, rank + 1), depth);
    Expression expression = {
        arena_printf(generator->arena, "where(%s, %s, %s)", condition.text, a.text, b.text),
        .precedence = ATOM};
    FOR_EACH_ELEMENT(i, j)
    expression.elements[i][j] =
        isnan(condition.elements[i][j]) ? NAN : (condition.elements[i][j] ? a : b).elements[i][j];
    return expression;
}

// Returns an index in [-AXIS_LENGTH, AXIS_LENGTH), and sets `index` to its nonnegative equivalent.
static const char *generate_index(ExpressionGenerator *generator, int depth, int *index) {
    for (;;) {
        Expression expression = generate_expression(generator, 0, depth);
        if (isfinite(expression.elements[0][0])) {
            *index = (int)modulo(expression.elements[0][0], AXIS_LENGTH);
            return arena_printf(generator->arena, "(%s) %% %d - %d", expression.text, AXIS_LENGTH,
                                AXIS_LENGTH * draw_below(generator, 2));
        }
    }
}

// Removes one axis, by an index or a reduction.
static Expression generate_axis_reduction(ExpressionGenerator *generator, int rank, int depth) {
    Expression a = generate_expression(generator, rank + 1, depth),
               expression = {.precedence = ATOM};
    int axis = draw_below(generator, rank + 1), reduction_kind = draw_below(generator, 3),
        index = 0;
    if (reduction_kind == 0)
        expression.text =
            arena_printf(generator->arena, "%s[%s%s]", format_operand(generator, a, ATOM),
                         axis ? ":, " : "", generate_index(generator, depth, &index));
    else
        expression.text = arena_printf(generator->arena, "%s(%s, axis=%d)",
                                       reduction_kind == 1 ? "sum" : "max", a.text, axis);
    FOR_EACH_ELEMENT(i, j) {
        double sum = 0, maximum = -INFINITY, line[AXIS_LENGTH];
        for (int k = 0; k < AXIS_LENGTH; k++) {
            line[k] = rank == 0   ? a.elements[0][k]
                      : axis == 0 ? a.elements[k][j]
                                  : a.elements[j][k];
            sum += line[k];
            maximum = fmax(maximum, line[k]);
        }
        expression.elements[i][j] = reduction_kind == 0                 ? line[index]
                                    : reduction_kind == 1 || isnan(sum) ? sum
                                                                        : maximum;
    }
    return expression;
}

static Expression generate_list(ExpressionGenerator *generator, int rank, int depth) {
    Expression items[AXIS_LENGTH];
    for (int k = 0; k < AXIS_LENGTH; k++)
        items[k] = generate_expression(generator, rank - 1, depth);
    int reversed = draw_below(generator, 2);
    Expression expression = {arena_printf(generator->arena, "[%s, %s, %s]%s", items[0].text,
                                          items[1].text, items[2].text, reversed ? "[::-1]" : ""),
                             .precedence = ATOM};
    FOR_EACH_ELEMENT(i, j) {
        int k = rank == 2 ? i : j;
        expression.elements[i][j] = items[reversed ? AXIS_LENGTH - 1 - k : k].elements[0][j];
    }
    return expression;
}

static Expression generate_matrix_product(ExpressionGenerator *generator, int rank, int depth) {
    int left = rank == 1 ? 1 + draw_below(generator, 2) : 1 + rank / 2, right = rank + 2 - left;
    Expression a = generate_expression(generator, left, depth),
               b = generate_expression(generator, right, depth);
    Expression expression = {arena_printf(generator->arena, "%s @ %s",
                                          format_operand(generator, a, PRODUCT),
                                          format_operand(generator, b, SIGN)),
                             .precedence = PRODUCT};
    FOR_EACH_ELEMENT(i, j) {
        for (int k = 0; k < AXIS_LENGTH; k++)
            expression.elements[i][j] += a.elements[right == 2 ? i : j][k] *
                                         (right == 2 ? b.elements[k][j] : b.elements[0][k]);
    }
    return expression;
}

static Expression generate_leaf(ExpressionGenerator *generator, int rank) {
    if (rank > 0 || draw_below(generator, 2))
        return generator->variables[rank];
    int value = draw_below(generator, 5);
    Expression expression = {arena_printf(generator->arena, "%d", value), .precedence = ATOM};
    FOR_EACH_ELEMENT(i, j) expression.elements[i][j] = value;
    return expression;
}

static Expression generate_expression(ExpressionGenerator *generator, int rank, int depth) {
    Expression (*const generators[])(ExpressionGenerator *, int,
                                     int) = {generate_binary,
                                             generate_binary,
                                             generate_binary,
                                             generate_unary,
                                             generate_where,
                                             generate_matrix_product,
                                             rank < 2 ? generate_axis_reduction : generate_list,
                                             rank > 0 ? generate_list : generate_axis_reduction};
    if (depth == 0 || draw_below(generator, 5) == 0)
        return generate_leaf(generator, rank);
    Expression expression =
        generators[draw_below(generator, G_N_ELEMENTS(generators))](generator, rank, depth - 1);
    FOR_EACH_ELEMENT(i, j) generator->has_overflowed |= fabs(expression.elements[i][j]) > 1e7;
    return expression;
}

static void generate_statement(ExpressionGenerator *generator, GString *text) {
    int rank = 1 + draw_below(generator, 2), row = 0, column;
    Expression *variable = &generator->variables[rank];
    if (draw_below(generator, 2)) {
        Expression value = generate_expression(generator, rank, 2);
        g_string_append_printf(text, "%s = %s\n", variable->text, value.text);
        memcpy(variable->elements, value.elements, sizeof value.elements);
        return;
    }
    Expression value = generate_expression(generator, 0, 2);
    g_string_append_printf(text, "%s[", variable->text);
    if (rank == 2)
        g_string_append_printf(text, "%s, ", generate_index(generator, 1, &row));
    g_string_append_printf(text, "%s] = %s\n", generate_index(generator, 1, &column), value.text);
    FOR_EACH_ELEMENT(i, j) {
        if (j == column && (rank == 1 || i == row))
            variable->elements[i][j] = value.elements[0][0];
    }
}

TEST(random_expressions_match_reference) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int compared_count = 0;
    for (int trial = 0; trial < 3000; trial++) {
        g_autoptr(Arena) arena = arena_new();
        ExpressionGenerator generator = {
            random, arena,
            .variables = {{"s", ATOM, {{0}}}, {"v", ATOM, {{0}}}, {"A", ATOM, {{0}}}}};
        double point[1 + AXIS_LENGTH + AXIS_LENGTH * AXIS_LENGTH] = {};
        for (size_t k = 0; k < G_N_ELEMENTS(point); k++)
            point[k] = (1 + draw_below(&generator, 7)) / 8.0;
        FOR_EACH_ELEMENT(i, j) {
            const int coordinates[] = {0, 1 + j, 1 + AXIS_LENGTH + cell};
            for (int rank = 0; rank < 3; rank++)
                generator.variables[rank].elements[i][j] = 8 * point[coordinates[rank]] - 4;
        }
        g_autoptr(GString) text =
            g_string_new("s ~ uniform(-4, 4); v[3] ~ uniform(-4, 4); A[3, 3] ~ uniform(-4, 4)\n");
        for (int k = 0; k < STATEMENT_COUNT; k++)
            generate_statement(&generator, text);
        int rank = draw_below(&generator, 3), size = (int)pow(AXIS_LENGTH, rank);
        Expression expected = generate_expression(&generator, rank, DEPTH);
        g_string_append_printf(text, "y = %s; y", expected.text);
        if (generator.has_overflowed)
            continue;

        g_autoptr(Model) model = compile_text(text->str);
        assert_int_equal(model_get_info(model)->output_count, size);
        g_autofree double *values = evaluate_outputs(model, point);
        for (int k = 0; k < size; k++) {
            if (!is_close(values[k], expected.elements[k / AXIS_LENGTH][k % AXIS_LENGTH], 0))
                fail_msg("%s\nElement %d is %g, not %g", text->str, k, values[k],
                         expected.elements[k / AXIS_LENGTH][k % AXIS_LENGTH]);
            compared_count += !isnan(values[k]);
        }
    }
    assert_true(compared_count > 5000);
}

TEST_MAIN(cmocka_unit_test(random_expressions_match_reference))
