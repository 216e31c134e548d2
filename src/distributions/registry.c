// Finds distributions by name.
#include <string.h>

#include "distributions/descriptor.h"

#define DISTRIBUTION_ADDRESS(name) &name##_distribution,
#define DISTRIBUTION_NAME(name) #name,
static const Distribution *const distributions[] = {DISTRIBUTIONS(DISTRIBUTION_ADDRESS)};
static const char *const names[] = {DISTRIBUTIONS(DISTRIBUTION_NAME) nullptr};

const Distribution *distribution_find(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(distributions); i++)
        if (strcmp(distributions[i]->name, name) == 0)
            return distributions[i];
    return nullptr;
}

const char *const *distribution_get_names() {
    return names;
}

bool distribution_is_joint(const Distribution *distribution) {
    return distribution->parameterizations[0].sample_joint;
}
