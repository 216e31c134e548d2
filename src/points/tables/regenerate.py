#!/usr/bin/env python3
"""Rewrites the tables in this directory. See README.md."""

import textwrap
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

POLYNOMIAL_BITS = 19
SIZED_DIMENSION, SIZED_DIGIT_COUNTS = 64, range(2, 25)
SOBOL_SOURCE = "stats/_sobol_direction_numbers.npz"
LATTICE_SOURCE = (
    "discrete_distribution/lattice/generating_vectors/kuo.lattice-33002-1024-1048576.9125.npy"
)


def format_bits_reversed(value: int, count: int) -> str:
    return f"{value:0{count}b}"[::-1]


def generate_sobol_bits() -> Iterator[str]:
    """Yields the layout that sobol.c reads.

    A column's first digit is the most significant bit of its direction number.
    """
    with files("scipy").joinpath(SOBOL_SOURCE).open("rb") as source:
        table = dict(np.load(source))
    for polynomial, numbers in zip(table["poly"][1:].tolist(), table["vinit"][1:].tolist()):
        yield format_bits_reversed(polynomial, POLYNOMIAL_BITS)
        for j in range(polynomial.bit_length() - 1):
            yield f"{numbers[j]:0{j + 1}b}"[:j]


def generate_sobol_words() -> Iterator[str]:
    bits = "".join(generate_sobol_bits()) + "0" * 128  # the reader looks one word ahead
    for start in range(0, len(bits) - 63, 64):
        yield f"0x{int(bits[start : start + 64][::-1], 2):016x}"


def read_lattice_components() -> Iterator[str]:
    with files("qmcpy").joinpath(LATTICE_SOURCE).open("rb") as source:
        return map(str, np.load(source).tolist())


def list_powers_of_five(point_count: int) -> NDArray[np.int64]:
    """Returns the odd residues modulo `point_count`, up to sign, as a cyclic group."""
    powers = np.ones(1, dtype=np.int64)
    while len(powers) < point_count // 4:
        powers = np.append(powers, powers * pow(5, len(powers), point_count) % point_count)
    return powers


def construct_vector(point_count: int) -> Iterator[int]:
    """Yields the components that each minimize the worst-case error, given the earlier ones.

    The space is Korobov's, of smoothness 1, with product weights. The points whose indices have
    equally many factors of 2 give a circular correlation, which the FFT computes.
    """
    indices, powers = np.arange(point_count), list_powers_of_five(point_count)
    fractions = indices / point_count
    kernel = 2 * np.pi**2 * (fractions * (fractions - 1) + 1 / 6)
    orbits = [
        (powers[: point_count >> (shift + 2)] << shift) % point_count
        for shift in reversed(range(point_count.bit_length() - 2))
    ]
    spectra = [np.fft.rfft(kernel[orbit]) for orbit in orbits]
    products = np.ones(point_count)
    for coordinate in range(SIZED_DIMENSION):
        errors = np.zeros(1)
        for orbit, spectrum in zip(orbits, spectra):
            correlation = np.fft.irfft(spectrum * np.fft.rfft(products[orbit]).conj(), len(orbit))
            errors = np.resize(errors, len(orbit)) + correlation
        component = int(powers[errors.argmin()]) if coordinate > 0 else 1
        products *= 1 + 0.24 / (coordinate + 2) * kernel[indices * component & (point_count - 1)]
        yield component


def generate_sized_components() -> Iterator[str]:
    for digit_count in SIZED_DIGIT_COUNTS:
        yield from map(str, construct_vector(2**digit_count))


def write_table(name: str, items: Iterable[str]) -> None:
    body = textwrap.fill(" ".join(f"{item}," for item in items), 100)
    header = "// Written by regenerate.py. README.md gives the source and its licence."
    Path(__file__).with_name(name).write_text(f"{header}\n{body}\n", encoding="ascii")


if __name__ == "__main__":
    write_table("sobol.inc", generate_sobol_words())
    write_table("lattice.inc", read_lattice_components())
    write_table("sized_lattices.inc", generate_sized_components())
