// Declares the partition kernel for the table in sums.c.
#pragma once

#include "numerics/vec.h"

size_t PER_ISA(partition_values)(double *values, size_t count, double pivot, double *scratch);
