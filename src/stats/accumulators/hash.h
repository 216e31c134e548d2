// A stateless hash for the pseudo-random choices of the accumulators.
#pragma once

#include <stdint.h>

// Returns a pseudo-random integer in [0, bound) that depends only on `key`.
static inline uint64_t hash_to_range(uint64_t key, uint64_t bound) {
    uint64_t mixed = key * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (uint64_t)((unsigned __int128)mixed * bound >> 64);
}
