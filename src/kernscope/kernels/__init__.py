"""Kernels. Each is immutable; `kernel(a, b)` is its Gram matrix."""

from kernscope.kernels.base import Kernel
from kernscope.kernels.custom import Custom, Precomputed
from kernscope.kernels.graphs import WeisfeilerLehman
from kernscope.kernels.local import LocalMahalanobis, ReferenceSet, SelfTuned
from kernscope.kernels.radial import (
    Cauchy,
    Exponential,
    Gaussian,
    Indicator,
    InverseMultiquadric,
    Matern,
    Radial,
    RationalQuadratic,
    Sigmoid,
    Sinc,
    StudentT,
)
from kernscope.kernels.series import DTW, GlobalAlignment
from kernscope.kernels.text import BagOfWords, Spectrum
from kernscope.kernels.vector import Delta, Energy, ExponentialDot, Laplace, Linear, Polynomial

__all__ = [
    "DTW",
    "BagOfWords",
    "Cauchy",
    "Custom",
    "Delta",
    "Energy",
    "Exponential",
    "ExponentialDot",
    "Gaussian",
    "GlobalAlignment",
    "Indicator",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "LocalMahalanobis",
    "Matern",
    "Polynomial",
    "Precomputed",
    "Radial",
    "RationalQuadratic",
    "ReferenceSet",
    "SelfTuned",
    "Sigmoid",
    "Sinc",
    "Spectrum",
    "StudentT",
    "WeisfeilerLehman",
]
