"""The classic experiments. Each is a function of a random generator."""

from importlib import import_module
from types import MappingProxyType

import numpy as np

from surefit.lab.concepts import require_count
from surefit.lab.experiments.outcome import Outcome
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
_MODULES = {
    **dict.fromkeys(("tree-size", "poly-degree", "rbf-cost"), "model_selection"),
    **dict.fromkeys(("spirals", "working-set", "soft-margin", "margin-dimension"), "margins"),
    **dict.fromkeys(("growth", "sample-size", "selection"), "generalisation"),
}


def run(name: str, seed: int = 0) -> Outcome:
    """Run one of the EXPERIMENTS. The same seed gives the same numbers."""
    require_choice("name", name, EXPERIMENTS)
    require_count("seed", seed, least=0)
    announce(f"Running {name}")
    module = import_module(f"{__name__}.{_MODULES[name]}")  # late, as the learners are slow to load
    experiment = getattr(module, name.replace("-", "_"))
    return Outcome(name, EXPERIMENTS[name], int(seed), *experiment(np.random.default_rng(seed)))
