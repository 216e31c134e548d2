// The lists of designs and randomizations, and lookup by name.
#include "points/design.h"

const Design *const designs[] = {&sobol_design,  &lattice_design,         &faure_design,
                                 &halton_design, &latin_hypercube_design, &custom_design,
                                 nullptr};

const Randomization *const randomizations[] = {&nested_randomization,        &linear_randomization,
                                               &digital_shift_randomization, &shift_randomization,
                                               &permutation_randomization,   nullptr};

// Returns the index of `name` in `known_names`. If it is absent, sets `error` and returns the index
// of the terminating null.
static size_t find_name(const char *name, const char **known_names, const char *field,
                        Error *error) {
    size_t index = 0;
    while (known_names[index] && !g_str_equal(known_names[index], name))
        index++;
    if (!known_names[index]) {
        g_autofree char *choices = g_strjoinv("`, `", (char **)known_names);
        fail_field(error, ERROR_INVALID_VALUE, field,
                   "There is no %s called `%.64s`. The choices are `%s`.", field, name, choices);
        error_suggest_similar(error, name, known_names);
    }
    return index;
}

const Design *design_find(const char *name, Error *error) {
    const char *known_names[G_N_ELEMENTS(designs)] = {};
    for (size_t i = 0; designs[i]; i++)
        known_names[i] = designs[i]->name;
    return designs[find_name(name, known_names, "design", error)];
}

const Randomization *randomization_find(const char *name, Error *error) {
    const char *known_names[G_N_ELEMENTS(randomizations)] = {};
    for (size_t i = 0; randomizations[i]; i++)
        known_names[i] = randomizations[i]->name;
    return randomizations[find_name(name, known_names, "randomization", error)];
}
