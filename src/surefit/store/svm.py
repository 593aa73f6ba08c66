"""An SRMSVC in a model file."""

from surefit._records import Record
from surefit.store import checks
from surefit.store.parts import State, decode_classifier, encode_classifier
from surefit.svm import SRMSVC
from surefit.svm.diagnostics import Diagnostics
from surefit.svm.kernels import KERNELS, MAX_DEGREE, Kernel
from surefit.svm.machine import Machine


def encode(model: SRMSVC) -> State:
    machine = model._machine
    return encode_classifier(model) | {
        "kernel": vars(machine.kernel),
        "C": model.C_,
        "vectors": machine.vectors,
        "class_sizes": machine.class_sizes,
        "coefficients": machine.coefficients,
        "biases": machine.biases,
        "normals": machine.normals,
        "support": model.support_,
        "untuned": model._untuned,
        "selection": model.selection_,
        "diagnostics": dict(model.diagnostics_),
    }


def decode(state: State) -> SRMSVC:
    model = decode_classifier(SRMSVC, state)
    kernel = Kernel(**state["kernel"])
    checks.expect(kernel.name in KERNELS, "kernel")
    checks.number(kernel.gamma, "gamma", low=0)
    checks.number(kernel.coef0, "coef0", low=0)
    checks.number(checks.typed(kernel.degree, int, "degree"), "degree", 1, MAX_DEGREE)

    n_classes, width = len(model.classes_), model.n_features_in_
    n_pairs = n_classes * (n_classes - 1) // 2
    vectors = checks.array(state["vectors"], "f", (None, width), "support vectors")
    sizes = checks.array(state["class_sizes"], "i", (n_classes,), "class sizes")
    checks.expect(
        n_pairs and sizes.min() >= 0 and sum(sizes.tolist()) == len(vectors), "class sizes"
    )
    linear = kernel.name == "linear"
    model._machine = Machine(
        kernel,
        vectors,
        sizes,
        checks.array(state["coefficients"], "f", (n_classes - 1, len(vectors)), "coefficients"),
        checks.array(state["biases"], "f", (n_pairs,), "biases"),
        checks.array(state["normals"], "f", (n_pairs, width), "normals") if linear else None,
    )
    model.support_ = checks.array(state["support"], "i", (len(vectors),), "support")
    model.C_ = checks.typed(state["C"], float, "C")
    model._untuned = checks.typed(state["untuned"], bool, "flag")
    model.selection_ = checks.records(state["selection"], "selection")
    figures = state["diagnostics"]
    model.diagnostics_ = Record({k: checks.typed(figures[k], float, k) for k in Diagnostics.NAMES})
    return model
