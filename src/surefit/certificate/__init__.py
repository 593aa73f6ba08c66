"""Certificates: what may be promised about a fitted model, and the checks behind the promise."""

from surefit.certificate.certificate import Certificate, bound_entry
from surefit.certificate.counting import certify_predictions
from surefit.certificate.models import certify

__all__ = ["Certificate", "bound_entry", "certify", "certify_predictions"]
