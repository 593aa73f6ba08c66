"""Log loss beside SVC with 5-fold Platt scaling, whose C and gamma are tuned for the hinge loss.

uv run --group benchmarks python benchmarks/svm_probabilities.py DATA_FOLDER
"""

import warnings

import harness
import numpy as np
from sklearn.metrics import log_loss
from sklearn.svm import SVC

from surefit import SRMSVC


def losses(part):
    hinge = SRMSVC(loss="hinge").fit(part.X, part.y)
    peer = SVC(C=hinge.C_, gamma=hinge.gamma_, probability=True, random_state=0)
    known = np.isin(part.y_test, hinge.classes_)
    return [
        log_loss(part.y_test[known], model.predict_proba(part.X_test[known]), labels=hinge.classes_)
        for model in (peer.fit(part.X, part.y), hinge, SRMSVC().fit(part.X, part.y))
    ]


def main():
    options = harness.arguments(__doc__, max_rows=1000, splits=3)
    harness.print_header("data", "SVC", "the same SVM here", "SRMSVC()")
    ratios = []
    for name, frame in harness.data_sets(options):
        parts = (harness.split(frame, seed, options.max_rows) for seed in range(options.splits))
        means = np.mean([losses(part) for part in parts], axis=0)
        ratios.append(means[1:] / means[0])
        harness.print_row(name, *(f"{loss:.3f}" for loss in means))
    same, default = map(harness.geometric_mean, np.transpose(ratios))
    print(f"\nLog loss against SVC: {same:.3f} times for the same SVM, {default:.3f} for SRMSVC()")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
