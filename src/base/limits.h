// Upper limits on one job. The operator can configure each of them.
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t body_bytes;
    uint64_t dimension; // Sobol' points are also limited by their direction number table
    uint64_t net_points;
    uint64_t outputs;
    uint64_t steps;           // nodes of a compiled model
    uint64_t unit_bytes;      // stored for one job
    uint64_t work_seconds;    // estimated core time of a local job
    uint64_t cluster_seconds; // the same for a job on the cluster
} Limits;

#define DEFAULT_LIMITS                                                                             \
    ((Limits){.body_bytes = 8 << 20,                                                               \
              .dimension = 10000000,                                                               \
              .net_points = UINT64_C(1) << 32,                                                     \
              .outputs = 4096,                                                                     \
              .steps = 2000000,                                                                    \
              .unit_bytes = 1 << 30,                                                               \
              .work_seconds = 86400,                                                               \
              .cluster_seconds = UINT64_C(1000) * 86400})
