"""scikit-learn's own checks, on every public estimator that takes a raw table.

The SVM's and the tree's checks are beside their other tests.
"""

from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from surefit import (
    AutoClassifier,
    AutoRegressor,
    CertifiedClassifier,
    CertifiedRegressor,
    SpanClassifier,
    SpanRegressor,
    SRMSearch,
    SRMTreeClassifier,
    TableEncoder,
)

_A_ROW_COUNTS_ONCE = "A weight is no number of independent rows, so it never adds to a bound's n."
BY_DESIGN = {
    AutoClassifier: {
        "check_sample_weight_equivalence_on_dense_data": "The encoder reads each row once, "
        "whatever its weight, so copies of a row move the columns' scales and weights do not."
    },
    CertifiedClassifier: {
        "check_sample_weight_equivalence_on_dense_data": _A_ROW_COUNTS_ONCE,
        "check_sample_weight_equivalence_on_sparse_data": _A_ROW_COUNTS_ONCE,
    },
}
BY_DESIGN[AutoRegressor] = BY_DESIGN[AutoClassifier]
BY_DESIGN[CertifiedRegressor] = BY_DESIGN[CertifiedClassifier]


@parametrize_with_checks(
    [
        AutoClassifier(),
        AutoRegressor(),
        CertifiedClassifier(LogisticRegression()),
        CertifiedClassifier(SRMTreeClassifier()),
        CertifiedRegressor(Ridge()),
        SRMSearch(LogisticRegression(), {"C": [1.0, 10.0]}),
        SpanClassifier(),
        SpanRegressor(),
        TableEncoder(),
    ],
    expected_failed_checks=lambda estimator: BY_DESIGN.get(type(estimator), {}),
)
def test_estimator_checks(estimator, check):
    check(estimator)
