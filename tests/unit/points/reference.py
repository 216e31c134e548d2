"""Stream version 1, one value at a time, as docs/designs.md defines it.

It prints stream_1.txt. It shares nothing with the C code but the lattice's table: SFC64 is NumPy's,
and the Sobol' matrices are SciPy's.
"""

import hashlib
import math
import struct
from fractions import Fraction
from functools import cache
from itertools import count, islice
from pathlib import Path

import numpy as np
from scipy.stats import qmc

KEY, SAMPLES, SHIFTS, TREE, LOW_DIGITS, LINEAR, DIGITAL_SHIFTS, LATTICE, SHUFFLES = range(9)
CELLS = 2**52
WORD = 2**32


@cache
def philox(key, *x):
    low, high = key % WORD, key // WORD
    for _ in range(10):
        first, second = divmod(0xD2511F53 * x[0], WORD), divmod(0xCD9E8D57 * x[2], WORD)
        x = (second[0] ^ x[1] ^ low, second[1], first[0] ^ x[3] ^ high, first[1])
        low, high = (low + 0x9E3779B9) % WORD, (high + 0xBB67AE85) % WORD
    return x


def generate_word(key, coordinate, use, index):
    x = philox(key, index // 2 % WORD, index // 2 // WORD, coordinate, use)
    return x[index % 2 * 2] + x[index % 2 * 2 + 1] * WORD


def cell_midpoint(cell):
    return (2 * cell + 1) / (2 * CELLS)


def get_half_word(word, position):
    return word >> 32 * (position % 2) & WORD - 1


def get_plane_bit(word, position):
    """The word is number position % 16 // 2 of the plane's eight."""
    return get_half_word(word, position) >> position % 512 // 16 & 1


def to_digits(number, base, length):
    return [number // base**k % base for k in range(length)]


def from_digits(digits, base):
    """The first digit is the highest."""
    return sum(digit * base**k for k, digit in enumerate(reversed(digits)))


def choose_index(cell, choices):
    return int(cell / CELLS * choices)


def cell_to_point(cell, offset, cells):
    margin = cells * 2.0**-50
    inside = Fraction(cell + min(max(offset, margin), 1 - margin))
    return float(inside * Fraction(1 / cells) + 1) - (1 - 2.0**-53)


@cache
def load_sobol_columns():
    return qmc.Sobol(21201, scramble=False, bits=32)._sv.tolist()


@cache
def load_lattice_table():
    text = (Path(__file__).parents[3] / "src/points/tables/lattice.inc").read_text()
    return [int(number) for number in text.split("\n", 1)[1].split(",")[:-1]]


class Coordinate:
    def __init__(self, design, key, index, dimension, points):
        self.design, self.key, self.index, self.points = design, key, index, points
        primes = (p for p in count(2) if all(p % q for q in range(2, p)))
        if design == "halton":
            self.base = next(islice(primes, index, None))
        else:
            self.base = next(p for p in primes if design != "faure" or p >= dimension)
        self.length = next(m for m in count() if self.base**m >= points)
        self.cell_count = points if design == "lattice" else self.base**self.length
        self.is_binary = self.base == 2 and design != "halton"

    def get_word(self, use, index):
        return generate_word(self.key, self.index, use, index)

    def get_cell(self, use, index):
        return self.get_word(use, index) >> 12

    def generate_outputs(self, use, seeds, length):
        generator = np.random.SFC64()
        state = np.array([*(self.get_word(use, seed) for seed in seeds), 0], dtype=np.uint64)
        generator.state = {**generator.state, "state": {"state": state}}
        return generator.random_raw(length).tolist()

    def generate_sequence(self, use, start, length):
        return [
            output % CELLS for output in self.generate_outputs(use, range(start, start + 3), length)
        ]

    def generate_sample(self, row):
        start = 6 * (row // 512 * 8 + row % 8) + 3 * (row // 8 % 2)
        return self.generate_sequence(SAMPLES, start, 32)[row % 512 // 16]

    def get_digits(self, point):
        index = to_digits(point, self.base, self.length)
        if self.design == "halton":
            return index
        if self.design == "sobol":
            total = 0
            for bit, column in zip(index, load_sobol_columns()[self.index], strict=False):
                total ^= bit * column
            return [total >> (31 - k) & 1 for k in range(self.length)]
        return [
            sum(math.comb(c, k) * self.index ** (c - k) * index[c] for c in range(k, self.length))
            % self.base
            for k in range(self.length)
        ]

    def get_lattice_node(self, point):
        n, table, random = (
            self.points,
            load_lattice_table(),
            generate_word(0, 0, LATTICE, self.index),
        )
        if self.index == 0:
            component = 1
        else:
            component = random << 20 | table[self.index] if self.index < len(table) else random | 1
        if n < 512:
            k = point
        elif n & (n - 1) == 0:
            k = point % 512 * (n // 512) + from_digits(
                to_digits(point // 512, 2, self.length - 9), 2
            )
        else:
            k = point * next(s for s in count(n * 0x9E3779B9 >> 32) if math.gcd(s, n) == 1)
        return k * component % n

    def none(self, unit, _point):
        return cell_midpoint(self.generate_sample(unit))

    def shift(self, unit, point):
        if self.design == "lattice":
            node = self.get_lattice_node(point)
        else:
            node = from_digits(self.get_digits(point), self.base)
        return cell_midpoint(
            (round(node / self.cell_count * CELLS) + self.get_cell(SHIFTS, unit)) % CELLS
        )

    def permute(self, node, digit):
        if self.is_binary:
            return digit ^ get_plane_bit(
                self.get_word(TREE, node // 512 * 8 + node % 16 // 2), node
            )
        permutation = list(range(self.base))
        for step, cell in enumerate(self.generate_sequence(TREE, 4 * node, self.base - 1), 1):
            swap_index = choose_index(cell, step + 1)
            permutation[step], permutation[swap_index] = permutation[swap_index], permutation[step]
        return permutation.index(digit)

    def generate_low_digits(self, row, position):
        """Digits m + 1 to 52, as a number."""

        def generate_plane_words(plane_position):
            start = 2**62 + 24 * (row // 512) + plane_position % 16 // 2
            return self.generate_outputs(TREE, (start, start + 8, start + 16), 52)

        planes = max(20 - self.length, 0)
        high = from_digits(
            [get_plane_bit(word, position) for word in generate_plane_words(position)[:planes]], 2
        )
        low = get_half_word(generate_plane_words(row)[planes + row % 512 // 16], row)
        return (high * WORD + low) % (CELLS // self.points)

    def nested(self, unit, point):
        base, n, digits = self.base, self.points, self.get_digits(point)
        nodes = [
            unit * self.cell_count + base**k + from_digits(digits[:k][::-1], base)
            for k in range(self.length)
        ]
        cell = from_digits(list(map(self.permute, nodes, digits)), base)
        if self.is_binary:
            position = (unit * n + from_digits(digits[::-1], 2)) % 512
            return cell_midpoint(
                cell * CELLS // n + self.generate_low_digits(unit * n + point, position)
            )
        offset = cell_midpoint(self.get_cell(LOW_DIGITS, unit * n + point))
        return cell_to_point(cell, offset, self.cell_count)

    def permutation(self, unit, point):
        n, index = self.points, point
        rotation, *key = (self.get_cell(SHUFFLES, 61 * unit + i) for i in range(61))
        for pivot, slope, intercept in zip(key[::3], key[1::3], key[2::3], strict=True):
            partner = (choose_index(pivot, n) - index) % n
            product = max(index, partner) * Fraction(cell_midpoint(slope))
            if float(product + Fraction(cell_midpoint(intercept))) % 1 < 0.5:
                index = partner
        offset = cell_midpoint(self.get_cell(LOW_DIGITS, unit * n + point))
        return cell_to_point((index - choose_index(rotation, n)) % n, offset, n)

    def digital_shift(self, unit, point):
        base, digits = self.base, self.get_digits(point)
        if self.is_binary:
            node = from_digits(digits, 2) * CELLS // self.points
            return cell_midpoint(node ^ self.get_cell(DIGITAL_SHIFTS, unit))
        cells = (self.get_cell(DIGITAL_SHIFTS, i) for i in count(unit * (1 + self.length)))
        offset = cell_midpoint(next(cells))
        shifted = [(digit + choose_index(next(cells), base)) % base for digit in digits]
        return cell_to_point(from_digits(shifted, base), offset, self.cell_count)

    def linear(self, unit, point):
        base, length, digits = self.base, self.length, self.get_digits(point)
        if self.is_binary:
            total = self.get_cell(LINEAR, unit * (1 + length))
            for k, digit in enumerate(digits, 1):
                diagonal = CELLS >> k
                total ^= digit * (
                    diagonal + self.get_cell(LINEAR, unit * (1 + length) + k) % diagonal
                )
            return cell_midpoint(total)
        rows = max(r for r in range(45) if base**r <= 2**44 or r == length) if length else 0
        cells = (self.get_cell(LINEAR, i) for i in count(unit * (1 + rows + rows * length)))
        offset = cell_midpoint(next(cells))
        sums = [choose_index(next(cells), base) for _ in range(rows)]
        for row in range(rows):
            for k, digit in enumerate(digits):
                cell = next(cells)
                if k < row:
                    sums[row] += digit * choose_index(cell, base)
                elif k == row:
                    sums[row] += digit * (1 + choose_index(cell, base - 1))
        return cell_to_point(
            from_digits([total % base for total in sums], base), offset, base**rows
        )


def generate_cases():
    """Each is a design, a randomization, a dimension, n, a first row and a number of rows."""
    for first in (0, 2**32 - 100, 2**55 + 12345):
        yield "iid", "none", 3, 1, first, 512
    for randomization in ("nested", "linear", "digital_shift", "shift"):
        for digits in (0, 1, 3, 6, 7, 9, 10, 17, 32):
            yield "sobol", randomization, 5, 2**digits, 3 * 2**digits - 1, 130
        for first in (2**30 + 1000, 2**31 + 1000, 2**55 + 2**31 + 2**30):
            yield "sobol", randomization, 3, 2**32, first, 40
        for dimension, n in ((2, 2**10), (3, 1), (3, 9), (3, 3**20), (10, 11**4), (60, 61**3)):
            yield "faure", randomization, dimension, n, 2**33 + n // 2, 300 // dimension
    # The last point depends on every direction number, or on every lattice component.
    yield "sobol", "digital_shift", 21201, 2**32, 2**32 - 1, 1
    yield "lattice", "shift", 10000, 2**32, 2**32 - 1, 1
    for n in (1, 8, 64, 256, 512, 2**20, 2**32):
        yield "lattice", "shift", 4, n, 2 * n - 1, 512
    for n in (7, 1000, 2**32 - 5):
        yield "lattice", "shift", 1, n, 2 * n - 1, 512
    # Sizes on both sides of each size at which the nested kernel changes its code path.
    for digits in (4, 5, 8, 13, 14, 19, 20, 21):
        yield "sobol", "nested", 3, 2**digits, 2**digits * 12 // 7, 512
    for randomization in ("nested", "linear", "digital_shift", "shift"):
        for dimension, n in ((3, 1), (12, 20), (4, 1000), (3, 2**32 - 5)):
            yield "halton", randomization, dimension, n, 3 * n - 1, 50
    for n in (1, 2, 7, 1000, 2**32):
        yield "latin_hypercube", "permutation", 3, n, 3 * n - 1, 130


def main():
    # Random123's published answer for the digits of pi.
    pi_words = philox(0x299F31D0A4093822, 0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344)
    assert pi_words == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)

    print("# Written by reference.py, and fixed for ever. A digest starts the SHA-256 of the rows'")
    print("# little-endian doubles, one coordinate after another.")
    print("# design randomization seed purpose dimension points first_row rows digest")
    for number, (design, randomization, dimension, n, first, rows) in enumerate(generate_cases()):
        seed, purpose = number * 0x9E3779B97F4A7C15 % 2**64, number % 3
        digest = hashlib.sha256()
        for index in range(dimension):
            coordinate = Coordinate(
                design, generate_word(seed, purpose, KEY, 0), index, dimension, n
            )
            value = getattr(coordinate, randomization)
            for row in range(first, first + rows):
                digest.update(struct.pack("<d", value(*divmod(row, n))))
        answer = digest.hexdigest()[:16]
        print(design, randomization, seed, purpose, dimension, n, first, rows, answer)


if __name__ == "__main__":
    main()
