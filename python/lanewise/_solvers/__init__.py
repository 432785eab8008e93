"""Fits and roots."""

from lanewise._solvers.curves import curve_fit
from lanewise._solvers.fits import least_squares
from lanewise._solvers.roots import root, root_scalar

__all__ = ["curve_fit", "least_squares", "root", "root_scalar"]
