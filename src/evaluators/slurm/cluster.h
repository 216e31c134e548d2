// The evaluator that computes a job's chunks on a Slurm cluster. state.h describes its design.
#pragma once

#include "service/evaluator.h"

extern const EvaluatorKind cluster_evaluator;
