"""Bagging VQ and bootstrapped GMM-UBM speaker recognition."""

__version__ = "0.3.0"
