"""SRMSVC: the scikit-learn face of the SVM."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, TypedDict, cast

import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from surefit.bounds import stable_compression_upper
from surefit.data.dataset import Dataset
from surefit.data.duplicates import RowHashes, row_keys
from surefit.data.frames import as_coded, targets_for, weigh
from surefit.learners.base import Card, OutOfFold, Provable, TrainingTest
from surefit.learners.svm import inputs, stability, training
from surefit.learners.svm.cells import LocalSVMs, train_cells
from surefit.learners.svm.diagnostics import Diagnostics, LazyDiagnostics, describe, from_spans
from surefit.learners.svm.gram import Memory
from surefit.learners.svm.kernels import KERNELS, MAX_DEGREE, Kernel
from surefit.learners.svm.link import Calibration, PairwiseCoupling
from surefit.learners.svm.machine import SupportVectors
from surefit.learners.svm.scores import CRITERIA
from surefit.learners.svm.solver import LOSSES
from surefit.learners.svm.training import SearchSpace
from surefit.learners.svm.training_set import TrainingSet
from surefit.model.links import Identity, Link
from surefit.model.terms import Term
from surefit.numerics import parameters
from surefit.numerics.arrays import Array, Floats, Indices, Matrix, squared_norms
from surefit.numerics.errors import InputError
from surefit.numerics.results import Bound, Finding
from surefit.numerics.saved import expect, expect_array
from surefit.numerics.threads import n_threads, workers

LARGE = 20_000  # distinct rows in two classes, above which a tuned kernel SVM changes to cells
_OWN_WEIGHTS = (
    "With no hold-out, the SVM's bound needs each weight to come from its own row alone. If they "
    "were balanced or normalised over the table, use class_weight='balanced' instead."
)


class Trial(TypedDict):
    C: float
    gamma: float | None
    degree: int | None
    score: float | None
    training_error: float
    n_support: int
    chosen: bool


class _Fitted(NamedTuple):
    X: Matrix
    codes: Indices  # places in classes_, or -1
    data: TrainingSet
    fit: training.Fit | None  # None for cells
    choices: int


class SRMSVC(Provable):
    """A support vector classifier that chooses its own C, gamma and degree.

    Every parameter left at None is chosen by structural risk minimisation, with no
    cross-validation. Like any SVM, it wants columns on a common scale, and does not scale them.

    Parameters
    ----------
    C : float or None
        The cost of a margin error. `math.inf` asks for a hard margin.
    kernel : {"rbf", "linear", "poly", "precomputed"} or function
        With "precomputed", X holds each row's kernel values with the training rows. A function
        takes two sets of rows and returns such values. Neither has a guarantee without a hold-out,
        and a function cannot go into a model file.
    gamma : float, "scale", "auto" or None
        The kernel's coefficient, as in scikit-learn's `SVC`.
    degree : int or None
        The polynomial kernel's degree. The search covers 1 to 10.
    coef0 : float or None
        The polynomial kernel's constant. None means 1, so that each degree includes the lower
        ones. With `loss="hinge"` and nothing left to choose it means 0, as in `SVC`.
    loss : {"squared_hinge", "hinge"}
        The objective is |w|^2 / 2 plus C/2 times the squared slacks, or C times the slacks.
        "hinge" gives the solution of `SVC`.
    criterion : {"span", "radius_margin", "soft_margin", "support_vectors"}
        The score that the search minimises.
    method : {"auto", "exact", "cells"}
        "cells" fits local SVMs, in time that grows in step with the rows. "auto" takes it when
        there is a kernel to tune and two classes have over 20,000 rows. Sparse input stays sparse,
        and is always solved exactly.
    class_weight : dict, "balanced" or None
        Multiplies C for each class.
    tol : float
        The largest violation of the optimality conditions that the solver accepts.
    cache_size : float
        Megabytes for kernel values and their factors, shared among the threads. On thousands of
        rows each thread needs 160, so beyond two threads, this limits `n_jobs`.
    max_iter : int
        The most steps for each pair of classes in the final fit, or -1 to leave that to the solver.
    decision_function_shape : {"ovr", "ovo"}
        One score for each class, or for each pair of classes.
    probability : bool
        Has no effect: `predict_proba` always works.
    random_state : any
        Has no effect: nothing in a fit is random.
    n_jobs : int or None
        Threads for candidates, pairs of classes and cells; -1 uses every core. Inside
        `joblib.parallel_config(backend="dask")` the cluster takes them. The model is the same.

    Attributes
    ----------
    C_, gamma_, degree_, coef0_
        The parameters in use; None where the kernel has no such parameter.
    method_ : str
        "exact" or "cells". On cells, C and gamma follow each cell's own scale and those of one
        cell are shown, the diagnostics are means over a few cells, and of the attributes of `SVC`
        only `classes_` and `support_` exist.
    selection_ : list of dict
        Each candidate tried, in order: `C`, `gamma`, `degree`, `score`, `training_error`,
        `n_support` and `chosen`. The score is None if it was not needed or the fit failed.
    n_iter_ : array
        Each pair's steps in the final fit; on cells, the most of any pair.
    diagnostics_ : mapping
        Each criterion by its name, `training_error`, `leave_one_out_error`, `margin`, `radius`
        and `margin_vc_dim`. Each is computed on first use.
    classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        As in `SVC`. Equal rows of one class count as a single support vector, the first of them.
    """

    machine_: SupportVectors | LocalSVMs
    kernel_: Kernel
    C_: float
    support_: Indices
    n_iter_: Indices
    selection_: list[Trial]
    untuned_: bool
    diagnostics_: Diagnostics | LazyDiagnostics
    calibration_: Calibration | None  # None while the diagnostics can still work it out

    def __init__(
        self,
        *,
        C: float | None = None,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        gamma: float | str | None = None,
        degree: int | None = None,
        coef0: float | None = None,
        loss: str = "squared_hinge",
        criterion: str = "span",
        method: str = "auto",
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-3,
        cache_size: float = 512,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        probability: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.loss = loss
        self.criterion = criterion
        self.method = method
        self.class_weight = class_weight
        self.tol = tol
        self.cache_size = cache_size
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.probability = probability
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Choose what is left to choose, and fit. A weight of k equals k copies of the row."""
        self._fit(X, y, sample_weight)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, design: Indices | None = None) -> _Fitted:
        """With `design` rows, the fit is precise, and every scale comes from those rows alone."""
        self.check_parameters()
        given, (X, y) = X, inputs.training_rows(self, X, targets_for(X, y))
        if y.dtype.kind not in "iub":
            check_classification_targets(y)
        part = design if design is not None and len(design) else None
        classes, codes, copies, factors = weigh(y, sample_weight, self.class_weight, part)
        weights = copies * factors[codes]
        present = np.bincount(codes, weights) > 0
        if present.sum() < 2:
            raise InputError(
                "The rows with a positive weight hold only one class. An SVM needs two or more."
            )

        data = units = TrainingSet.merge(X, codes, copies, weights)
        if part is not None:
            if not weights[part].any():
                raise InputError(
                    "Too many rows have a weight of zero. Drop them, or keep a hold-out."
                )
            units = TrainingSet.merge(X[part], codes[part], copies[part], weights[part])
        space = self._search_space(units)
        memory = Memory.shared(self.cache_size, n_threads(self.n_jobs), data.largest_pair)
        max_steps = None if self.max_iter == -1 else int(self.max_iter)
        effort = training.Effort(self.criterion, self.tol, memory, design is not None, max_steps)
        selection: Any
        with workers(self.n_jobs, memory.threads) as run:
            if self._method(data, space, effort) == "cells":
                local = train_cells(data, space, effort, run)
                self.machine_, self.kernel_, fit = local.machine, local.kernel, None
                self.support_, self.C_, selection = local.support, local.C, local.selection
                self.diagnostics_, self.calibration_ = local.diagnostics, local.calibration
                converged, steps = local.converged, [local.steps]
            else:
                fit = training.train(data, space, effort, run)
                self.machine_, self.support_ = training.assemble(data, fit)
                self.kernel_, self.C_, selection = (
                    fit.settings.kernel,
                    fit.settings.C,
                    fit.selection,
                )
                self.diagnostics_ = LazyDiagnostics(
                    data, fit.settings, fit.solutions, self.cache_size
                )
                self.calibration_ = None
                converged = all(solution.converged for solution in fit.solutions)
                steps = [solution.steps for solution in fit.solutions]
        self.classes_, self.n_iter_ = classes[present], np.maximum(steps, 1)
        self.selection_ = selection
        coded = as_coded(given) if callable(self.kernel) else None
        self.row_hashes_ = RowHashes(row_keys(X if coded is None else coded.values))
        fixed_rule = space.size == 1 and self.gamma != "scale" and self.kernel in KERNELS
        self.untuned_ = bool(fit and fixed_rule and converged and np.all(weights == 1))
        if not converged:
            limit = "its limit" if effort.max_steps is None else f"max_iter={self.max_iter}"
            warnings.warn(
                f"The solver stopped at {limit}, short of the optimum. Scale the columns "
                "(for instance with StandardScaler), or use a smaller C.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return _Fitted(X, np.where(present, present.cumsum() - 1, -1)[codes], data, fit, space.size)

    def needs_design_rows(self) -> bool:
        open_kernel = self.kernel != "linear" and self.gamma in (None, "scale")
        return self.C is None or open_kernel or self.class_weight == "balanced"

    def fit_for_guarantee(self, X: Any, y: Any, weights: Any, design: Indices) -> TrainingTest:
        if math.inf == self.C:
            raise InputError("A guarantee with no hold-out needs a finite C.")
        if self._family == "precomputed":
            raise InputError(
                "No theorem covers a kernel of your own on its training rows. Keep a hold-out."
            )
        X, codes, data, fit, choices = self._fit(X, y, weights, design)
        assert fit is not None
        machine, radius = self._exact, stability.reach(self.kernel_, X)
        distances = stability.distance_to_exact(machine, data, fit.settings, fit.solutions, radius)
        longest_row = int(self.kernel != "rbf")  # it is kept too, to vouch for `radius`
        return TrainingTest(
            "stable_compression_upper",
            stability.possible_supports(machine, X, codes, distances),
            lambda k, n, delta: stable_compression_upper(
                min(k + longest_row, n), n, delta / choices
            ),
            () if weights is None else (Finding("dependent_weights", _OWN_WEIGHTS),),
        )

    def refitted(self, X: Any, y: Any, sample_weight: Any) -> Self:
        if self.method_ == "cells":
            return clone(self).fit(X, y, sample_weight)
        chosen = {"C": self.C_, "gamma": self.gamma_, "degree": self.degree_, "coef0": self.coef0_}
        again = clone(self).set_params(**chosen).fit(X, y, sample_weight)
        again.selection_, again.untuned_ = self.selection_, self.untuned_
        return again.set_params(**self.get_params())

    def out_of_fold(self, seen: Dataset, wanted: Indices | None = None) -> OutOfFold:
        return from_spans(self, self.machine_, self.diagnostics_, seen, wanted)

    @property
    def calibration(self) -> Calibration:
        return self.calibration_ or cast(LazyDiagnostics, self.diagnostics_).calibration

    @property
    def method_(self) -> str:
        return "cells" if isinstance(self.machine_, LocalSVMs) else "exact"

    @property
    def terms_(self) -> tuple[Term, ...]:  # type: ignore[override]
        return (self.machine_ if self.method_ == "cells" else self._exact.simplest,)

    @property
    def link_(self) -> Link:  # type: ignore[override]
        if self.method_ == "cells":
            return Identity()
        return PairwiseCoupling(self.calibration.slopes, len(self.classes_), self.loss == "hinge")

    def read(self, X: Any) -> Dataset:
        check_is_fitted(self)
        return Dataset(inputs.new_rows(self, X))

    def saved_state(self) -> dict[str, Any]:
        figures = Diagnostics(**self.diagnostics_)
        state = super().saved_state() | {"diagnostics_": figures, "calibration_": self.calibration}
        return state | ({"machine_": self._exact.without_rows()} if self.method_ == "exact" else {})

    def check(self) -> None:
        self.check_parameters()
        n_pairs, exact = math.comb(len(self.classes_), 2), self.method_ == "exact"
        self.machine_.check_shapes(self.n_features_in_, n_pairs if exact else len(self.classes_))
        expect_array(self.calibration.slopes, "f", (n_pairs if exact else 1,), "calibration")
        shares = expect_array(self.calibration.margin_shares, "f", (5,), "calibration")
        expect(shares.max() > 0 and self.kernel_.name == self.kernel, "kernel")
        expect_array(self.support_, "i", (None,), "support")
        super().check()

    def __sklearn_is_fitted__(self) -> bool:
        return "machine_" in vars(self)

    def card(self) -> Card:
        facts = {"kernel": self._family, "method": self.method_, "loss": self.loss, "C": self.C_}
        facts |= {"gamma": self.gamma_, "degree": self.degree_, "selection": self.selection_}
        facts |= {"support_vectors": len(self.support_), "diagnostics": self.diagnostics_}
        return describe(self.calibration, facts)

    def class_sizes(self) -> Floats:
        return self.machine_.class_sizes.astype(np.float64)

    def _method(self, data: TrainingSet, space: SearchSpace, effort: training.Effort) -> str:
        possible = not (issparse(data.X) or effort.precise or math.inf == self.C)
        possible &= self.kernel in KERNELS
        if self.method == "cells" and not possible:
            raise InputError(
                "method='cells' needs dense rows, a built-in kernel, a finite C and a hold-out."
            )
        if self.method != "auto":
            return self.method
        tunes_kernel = self.kernel != "linear" and space.size > 1
        return "cells" if possible and tunes_kernel and data.largest_pair > LARGE else "exact"

    def decision_function(self, X: Any) -> Floats:
        """One score for each class, or with "ovo" for each pair, positive for its first class.

        With two classes there is one score, positive for the second.
        """
        X = self.read(X).values
        if len(self.classes_) == 2:
            return self.machine_.scores(X, self.loss == "hinge")[:, 1]
        if self.decision_function_shape == "ovo":
            if self.method_ == "cells":
                raise InputError("decision_function_shape='ovo' needs method='exact'.")
            return -self._exact.pair_values(X)
        return self.machine_.scores(X, self.loss == "hinge")

    def predict(self, X: Any) -> Array:
        """The class that wins against the most others."""
        X = self.read(X).values
        return self.classes_[self.machine_.winners(X, self.loss == "hinge")]

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def _family(self) -> str:
        return "precomputed" if callable(self.kernel) else self.kernel

    @property
    def _exact(self) -> SupportVectors:
        if not isinstance(self.machine_, SupportVectors):
            raise AttributeError("A model on cells has no single set of coefficients.")
        return self.machine_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def training_bounds(self, confidence: float = 0.95) -> list[Bound]:
        """What the training rows say of the error, for a certificate."""
        check_is_fitted(self)
        figures = self.diagnostics_
        # The theorem is about a fixed learning rule on unweighted rows; tuning spends it.
        count_kind: Any = "expectation" if self.untuned_ else "heuristic"
        return [
            Bound("span_estimate", "heuristic", figures["leave_one_out_error"]),
            Bound("support_vector_bound", count_kind, figures["support_vectors"]),
            Bound("radius_margin_score", "heuristic", figures["radius_margin"]),
            Bound("soft_margin_score", "heuristic", figures["soft_margin"]),
        ]

    @property
    def gamma_(self) -> float | None:
        kernel = self.kernel_
        return kernel.gamma if kernel.has_gamma else None

    @property
    def degree_(self) -> int | None:
        kernel = self.kernel_
        return kernel.degree if kernel.name == "poly" else None

    @property
    def coef0_(self) -> float | None:
        kernel = self.kernel_
        return kernel.coef0 if kernel.name == "poly" else None

    @property
    def _with_vectors(self) -> SupportVectors:
        if not self._exact.coefficients.size:
            raise AttributeError("A linear SVM's file holds no support vectors. Use coef_.")
        return self._exact

    @property
    def support_vectors_(self) -> Floats:
        return self._with_vectors.vectors

    @property
    def n_support_(self) -> Indices:
        return self._exact.class_sizes

    @property
    def dual_coef_(self) -> Floats:
        return self._as_in_svc(self._with_vectors.coefficients)

    @property
    def intercept_(self) -> Floats:
        return self._as_in_svc(self._exact.biases)

    @property
    def coef_(self) -> Floats:
        if self.kernel_.name != "linear" or self._exact.normals is None:
            raise AttributeError("coef_ exists only for kernel='linear'.")
        normals = self._as_in_svc(self._exact.normals).view()
        normals.flags.writeable = False
        return normals

    def _as_in_svc(self, values: Floats) -> Floats:
        """With three classes or more, SVC counts the first class of a pair as positive."""
        return values if len(self.classes_) == 2 else -values

    def _search_space(self, data: TrainingSet) -> SearchSpace:
        C = None if self.C is None else float(self.C)
        if self._family in ("linear", "precomputed"):
            return SearchSpace(
                self._family, self.loss, C, gamma=1.0, degree=1, coef0=0.0, units=data
            )
        gamma: float | None
        if self.gamma == "auto":
            gamma = 1 / data.X.shape[1]
        elif self.gamma == "scale":
            shares = data.copies / data.copies.sum()
            mean = float((shares @ data.X).mean())
            if issparse(data.X):
                spread = shares @ squared_norms(data.X) - data.X.shape[1] * mean**2
            else:
                spread = shares @ squared_norms(data.X - mean)
            gamma = 1 / float(spread or 1.0)
        else:
            gamma = None if self.gamma is None else float(self.gamma)
        if self.kernel == "rbf":
            return SearchSpace("rbf", self.loss, C, gamma, degree=1, coef0=0.0, units=data)
        degree = None if self.degree is None else int(self.degree)
        like_svc = self.loss == "hinge" and None not in (C, gamma, degree)
        coef0 = float(not like_svc) if self.coef0 is None else float(self.coef0)
        return SearchSpace("poly", self.loss, C, gamma, degree, coef0, data)

    def check_parameters(self) -> None:
        parameters.require_choice("kernel", self._family, (*KERNELS, "precomputed"))
        shape = self.decision_function_shape
        parameters.require_choice("decision_function_shape", shape, ("ovr", "ovo"))
        valid = parameters.is_whole(self.max_iter) and self.max_iter >= -1
        parameters.require(valid, "max_iter", self.max_iter, "a whole number, or -1 for no limit")
        parameters.require_choice("loss", self.loss, LOSSES)
        parameters.require_choice("criterion", self.criterion, CRITERIA)
        parameters.require_choice("method", self.method, ("auto", "exact", "cells"))
        parameters.require_positive("tol", self.tol)
        parameters.require_positive("cache_size", self.cache_size)
        if self.C not in (None, math.inf):
            parameters.require_positive("C", self.C)
        if self.gamma not in (None, "scale", "auto"):
            parameters.require_positive("gamma", self.gamma)
        if self.degree is not None:
            valid = parameters.is_whole(self.degree) and 1 <= self.degree <= MAX_DEGREE
            parameters.require(valid, "degree", self.degree, f"a whole number, 1 to {MAX_DEGREE}")
        if self.coef0 is not None:
            valid = parameters.is_number(self.coef0) and 0 <= self.coef0 < math.inf
            parameters.require(valid, "coef0", self.coef0, "0 or more (else it is no kernel)")
