"""Vectors on their first two principal components."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tx_tui.engine.probes.adapters.base import finite
from tx_tui.engine.runs.queries import Point

Floats = NDArray[np.float64]

# Two components of like variance trade places at the least change; the picture shouldn't.
_SWAP_GAIN = 1.2


def project(
    labels: Sequence[str], vectors: Tensor, previous: Sequence[Point]
) -> tuple[list[Point], tuple[float, float]]:
    """The points, and each axis's share of the variance."""
    centred = finite(vectors).cpu().double().numpy()
    centred = centred - centred.mean(axis=0)
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    plane = np.zeros((len(labels), 2))
    plane[:, : len(spread)] = (left * spread)[:, :2]
    plane[np.abs(plane) < 1e-9 * spread[0]] = 0  # or a chart would blow rounding errors up
    plane = _oriented(plane, labels, previous)
    x, y = (plane**2).sum(axis=0) / ((spread**2).sum() or 1)
    points = [Point(label, *place) for label, place in zip(labels, plane.tolist(), strict=True)]
    return points, (float(x), float(y))


def _oriented(plane: Floats, labels: Sequence[str], previous: Sequence[Point]) -> Floats:
    """Flips the axes to agree with `previous`, or the farthest point.

    An SVD's signs are arbitrary.
    """
    farthest = plane[np.abs(plane).argmax(axis=0), [0, 1]]
    plane = np.where(farthest < 0, -plane, plane)
    before = {point.token: (point.x, point.y) for point in previous}
    shared = [index for index, label in enumerate(labels) if label in before]
    if len(shared) < 2:
        return plane
    earlier = np.array([before[labels[index]] for index in shared])
    agreement = plane[shared].T @ (earlier - earlier.mean(axis=0))  # [new axis, old axis]
    same_points = len(shared) == len(labels) == len(before)
    if same_points and np.abs(agreement[::-1]).trace() > _SWAP_GAIN * np.abs(agreement).trace():
        plane, agreement = plane[:, ::-1], agreement[::-1]
    return np.where(agreement.diagonal() < 0, -plane, plane)
