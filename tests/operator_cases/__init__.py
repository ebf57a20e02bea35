"""Seeded random nodes of every operator that computes, for testing both sides of its bar."""

from operator_cases import elementwise, language, layers, microsoft, ml, newer, older, quantized, sampling, structured
from operator_cases.case import MAKERS

__all__ = [
    "MAKERS",
    "elementwise",
    "language",
    "layers",
    "microsoft",
    "ml",
    "newer",
    "older",
    "quantized",
    "sampling",
    "structured",
]
