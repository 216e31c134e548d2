// Metrics in Prometheus's text format. Every `name` is given the prefix "estimand_".
#pragma once

#include "service/service.h"

// Appends the HELP and TYPE lines of a metric. `type` is "counter", "gauge" or "histogram".
void metric_write_description(GString *out, const char *name, const char *type, const char *help);

// Appends one sample. `label` and `label_value` may be null, and are not escaped, so they must
// never contain a user's text.
void metric_write_sample(GString *out, const char *name, const char *label, const char *label_value,
                         double value);

// Appends the description and the only sample of a metric that has no labels.
void metric_write(GString *out, const char *name, const char *type, const char *help, double value);

// Appends the metrics of `service`: its workers, jobs, memory and store.
void service_write_metrics(Service *service, GString *out);
