"""The exact VC dimension of random families, against plain enumeration."""

import argparse
from itertools import combinations

import numpy as np
from harness import cpu_seconds, print_header, print_row

from surefit import lab


def enumerated(matrix):
    """The textbook search: count the traces on every subset of each size, until none is full."""
    masks = [sum(1 << int(point) for point in np.flatnonzero(row)) for row in matrix]
    bits, size = [1 << point for point in range(matrix.shape[1])], 0
    while [
        subset
        for subset in map(sum, combinations(bits, size + 1))
        if len({mask & subset for mask in masks}) == 2 ** (size + 1)
    ]:
        size += 1
    return size


def measure(n_sets, n_points, enumerate_too):
    matrix = np.random.default_rng(0).random((n_sets, n_points)) < 0.5
    found, plain = lab.vc_dimension(matrix), []  # the first call also compiles
    seconds = cpu_seconds(lambda: lab.vc_dimension(matrix))
    comparison = ["", ""]
    if enumerate_too:
        slow = cpu_seconds(lambda: plain.append(enumerated(matrix)))
        assert plain[0] == found
        comparison = [f"{slow:.1f}", f"{slow / seconds:.0f}"]
    print_row(f"{n_sets:,} sets over {n_points} points", found, f"{seconds:.3f}", *comparison)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=5000)
    parser.add_argument("--points", type=int, nargs="*", default=[16, 18, 20, 22])
    parser.add_argument("--enumerate-up-to", type=int, default=18, help="points")
    options = parser.parse_args()
    print_header("Family", "VC dimension", "surefit, CPU s", "enumeration, CPU s", "times as fast")
    for points in options.points:
        measure(options.sets, points, points <= options.enumerate_up_to)
