// The evaluator of jobs whose models call the operator's UM-Bridge simulators.
#pragma once

#include "service/evaluator.h"

extern const EvaluatorKind simulator_evaluator;
