// Generating matrices and helpers that the digital net designs share.
#pragma once

#include "points/design.h"

enum { MAX_BASE = (1 << 17) - 1 }; // a prime; a scramble's cost grows with the base

// Returns the smallest prime that is at least `n`.
uint64_t find_next_prime(uint64_t n);

// Implements Randomization.applies_to for the randomizations that operate on digits.
bool point_set_has_digits(const PointSet *set);

// Returns `coordinate` of a digital design other than a base-2 net.
CoordinateNet net_get_coordinate(const PointSet *set, uint32_t coordinate);

// Returns how many of the first coordinates of `set` may differ in base or digit count; at least 1.
static inline size_t net_count_bases(const PointSet *set) {
    return set->nets ? MAX(set->info.spec.dimension, 1) : 1;
}

// Sets `digits` to the m for which `points` is base^m. If there is none, the error states that
// `subject` requires one, and suggests the nearest valid sizes.
bool find_net_digit_count(uint64_t points, uint64_t base, const char *subject, unsigned *digits,
                          Error *error);

// Returns the largest k with base^k <= 2^bits.
unsigned count_digits_in_bits(uint64_t base, unsigned bits);

// Returns base^digits.
uint64_t count_cells(uint64_t base, unsigned digits);

// Allocates the generating matrices of `set`. In base 2 they are initialised to the identity.
void net_allocate(PointSet *set);

// Returns the columns of the base-2 generating matrix of `coordinate`.
static inline uint32_t *net_get_columns(const PointSet *set, size_t coordinate) {
    return set->columns + coordinate * MAX(set->digits, BLOCK_DIGITS);
}

// Returns `coordinate` of a base-2 net, as the kernels take it.
static inline BinaryNet net_get_binary(const PointSet *set, uint32_t coordinate) {
    return (BinaryNet){net_get_columns(set, coordinate), set->digits};
}

// Returns the row-major generating matrix of `coordinate`, in a base other than 2.
static inline double *net_get_matrix(const PointSet *set, size_t coordinate) {
    return set->matrices + coordinate * set->digits * set->digits;
}

// The fraction whose digits are the bits of `index`, lowest first.
uint64_t radical_inverse(uint32_t index);

// Returns the estimated time per value of the map_digits kernel.
double estimate_digit_map_nanoseconds(unsigned inputs, unsigned outputs);

// Implements Design.write_nodes for any digital design.
void net_write_nodes(const PointSet *set, uint32_t coordinate, uint64_t first, size_t count,
                     double *out);
