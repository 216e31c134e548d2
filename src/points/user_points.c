// Validates and reads points that the spec supplies, as `nodes` or `draws`.
#include "base/text.h"
#include "points/design.h"

bool validate_point_rows(Array array, const char *field, size_t dimension, uint64_t *rows,
                         Error *error) {
    // A flat list is a column in one dimension, and a single row in any other.
    size_t size = shape_size(array.shape);
    bool is_flat = array.shape.rank < 2;
    size_t columns = is_flat ? (dimension == 1 ? 1 : size) : array.shape.lengths[1];
    *rows = is_flat ? (dimension == 1 ? size : 1) : array.shape.lengths[0];
    if (columns != dimension)
        return fail_field(error, ERROR_INVALID_VALUE, field,
                          "Each row of `%s` needs one number for each coordinate that the model "
                          "takes. The model takes %zu, and a row has %zu.",
                          field, dimension, columns);
    for (size_t i = 0; i < size; i++) {
        if (array.values[i] >= 0 && array.values[i] <= 1)
            continue;
        g_autofree char *path =
            is_flat ? g_strdup_printf("%s[%zu]", field, i)
                    : g_strdup_printf("%s[%zu][%zu]", field, i / columns, i % columns);
        return fail_field(error, ERROR_INVALID_VALUE, path,
                          "`%s` is %s, but `%s` holds points of the unit cube: every number must "
                          "be from 0 to 1.",
                          path, text_number(array.values[i]).text, field);
    }
    return true;
}

void copy_point_column(Array array, size_t dimension, uint32_t coordinate, uint64_t first,
                       size_t count, double *out) {
    for (size_t i = 0; i < count; i++)
        out[i] = array.values[(first + i) * dimension + coordinate];
    for (size_t i = count; i % MAX_VECTOR_LANES; i++)
        out[i] = 0;
}
