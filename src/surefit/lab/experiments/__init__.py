"""The classic experiments. Each is a module with a `run(rng)`, imported when it is asked for."""

from importlib import import_module
from types import MappingProxyType

import numpy as np

from surefit.lab.experiments.outcome import Outcome
from surefit.lab.results import require_count
from surefit.numerics.parameters import require_choice
from surefit.numerics.progress import announce

EXPERIMENTS = MappingProxyType(
    {
        "tree-size": "A tree's size by structural risk minimisation",
        "poly-degree": "A polynomial kernel's degree by radius and margin",
        "rbf-cost": "An RBF kernel's C by the soft-margin score",
        "spirals": "Decision regions on two spirals",
        "working-set": "Why the margin theorem is only transductive",
        "soft-margin": "The soft-margin trade-off on a line",
        "growth": "The growth function, 2^n and the Sauer-Shelah bound",
        "sample-size": "The rows that bounds ask for, and that simulation needs",
        "selection": "How selection and preprocessing spend capacity",
        "margin-dimension": "The margin bound on VC dimension, against search",
    }
)


def run(name: str, seed: int = 0) -> Outcome:
    """Run one of the EXPERIMENTS. The same seed gives the same numbers."""
    require_choice("name", name, EXPERIMENTS)
    require_count("seed", seed, least=0)
    announce(f"Running {name}")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    return Outcome(name, EXPERIMENTS[name], int(seed), *module.run(np.random.default_rng(seed)))
