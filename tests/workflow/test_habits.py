"""What users of pandas and scikit-learn hand over without a second thought."""

import numpy as np
import pytest
from made_up import loans
from sklearn import clone, config_context
from sklearn.pipeline import make_pipeline

from surefit import (
    SRMSVC,
    AutoClassifier,
    CertifiedClassifier,
    SRMTreeClassifier,
    TableEncoder,
)
from surefit.numerics.errors import InputError

X, Y = loans(80)[["income", "months"]], loans(80)["outcome"] == "late"
CODED = make_pipeline(TableEncoder(output="coded"), SRMTreeClassifier())
MODELS = [SRMTreeClassifier(), SRMSVC(C=1, gamma=1), AutoClassifier(), CertifiedClassifier(CODED)]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@each_model
@pytest.mark.parametrize("kind", [bool, int])
def test_labels_of_dtype_object(model, kind):
    boxed = clone(model).fit(X, Y.astype(kind).astype(object)).predict(X)
    np.testing.assert_array_equal(
        boxed, clone(model).fit(X, Y.astype(kind)).predict(X), strict=True
    )


@each_model
def test_an_index_in_another_order_is_refused(model):
    with pytest.raises(InputError, match="index"):
        clone(model).fit(X, Y[::-1])


@pytest.mark.filterwarnings("error")
def test_an_index_that_was_reset_is_no_fault():
    SRMTreeClassifier().fit(X[40:], Y[40:].reset_index(drop=True))


@each_model
@pytest.mark.parametrize(
    "setting", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}]
)
def test_global_settings_change_nothing(model, setting):
    weights = np.where(Y, 9.0, 1.0)
    with config_context(**setting):
        answers = clone(model).fit(X, Y, sample_weight=weights).predict(X)
    np.testing.assert_array_equal(answers, clone(model).fit(X, Y, sample_weight=weights).predict(X))
