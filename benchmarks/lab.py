"""The exact VC dimension of random families, against enumeration in plain Python.

Plain enumeration counts the traces on every subset of each size, until none is shattered. The
other kind moves on to the next size at the first shattered subset.
"""

import argparse
from itertools import combinations

import numpy as np
from harness import cpu_seconds, print_header, print_row

from surefit import lab


def enumerated(matrix, found_among):
    masks = [sum(1 << int(point) for point in np.flatnonzero(row)) for row in matrix]
    bits, size = [1 << point for point in range(matrix.shape[1])], 0
    while found_among(
        len({mask & subset for mask in masks}) == 2 ** (size + 1)
        for subset in map(sum, combinations(bits, size + 1))
    ):
        size += 1
    return size


def against(matrix, found_among, dimension, our_seconds):
    def check():
        assert enumerated(matrix, found_among) == dimension

    seconds = cpu_seconds(check)
    return f"{seconds:.1f} ({seconds / our_seconds:.0f} times)"


def measure(n_sets, n_points, enumerate_too):
    matrix = np.random.default_rng(0).random((n_sets, n_points)) < 0.5
    found = lab.vc_dimension(matrix)  # the first call also compiles
    seconds = cpu_seconds(lambda: lab.vc_dimension(matrix))
    peers = [against(matrix, kind, found, seconds) if enumerate_too else "" for kind in (sum, any)]
    print_row(f"{n_sets:,} sets over {n_points} points", found, f"{seconds:.3f}", *peers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=5000)
    parser.add_argument("--points", type=int, nargs="*", default=[16, 20, 22])
    parser.add_argument("--enumerate-up-to", type=int, default=16, help="points")
    options = parser.parse_args()
    print_header("Family", "VC dimension", "CPU seconds", "plain enumeration", "stopping early")
    for points in options.points:
        measure(options.sets, points, points <= options.enumerate_up_to)
