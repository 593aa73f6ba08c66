"""Certificates: what may be promised about a fitted model, and the checks behind the promise."""

from surefit.certificate.certificate import Certificate
from surefit.certificate.models import certify, certify_predictions

__all__ = ["Certificate", "bound_entry", "certify", "certify_predictions"]
