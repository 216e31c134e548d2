// Declares the kernels of powers.c for the table in sums.c.
#pragma once

#include "kernels/sums/lanes.h"

void PER_ISA(sum_rows)(const double *values, size_t count, ShiftScale scaling, PowerSums *sums);
UnitsKernel PER_ISA(sum_units), PER_ISA(sum_units_low_order);
double PER_ISA(sum_values)(const double *values, size_t count, ShiftScale scaling);
