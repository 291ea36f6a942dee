"""Hours on the circle, places on the sphere, and rows by their shape."""

from collections.abc import Mapping

import numpy as np

from kmlib._common.wording import shorten
from kmlib.io.names import coordinate

PERIODS = {"hour": 24, "longitude": 360}
CIRCULAR = ("hour", "latitude", "longitude")


def circular_groups(codings: Mapping[str, str]) -> list[list[int]]:
    """The positions of each hour, and of each latitude with its longitude, among these features."""
    names = list(codings)
    hours, norths, easts = ([n for n in names if codings[n] == coding] for coding in CIRCULAR)
    if len(norths) != len(easts):
        lone = shorten([*norths, *easts][0])
        raise ValueError(f"A place needs a latitude and a longitude, but '{lone}' lacks its pair.")
    norths, easts = (sorted(axis, key=lambda n: coordinate(n) or ()) for axis in (norths, easts))
    groups = [*([hour] for hour in hours), *zip(norths, easts, strict=True)]
    return [[names.index(name) for name in group] for group in groups]


def embed(angles: np.ndarray) -> np.ndarray:
    """One column of hours as two on a circle, or two of degrees as three on a sphere."""
    if angles.shape[1] == 1:
        turn = angles[:, 0] * (np.pi / 12)
        return np.column_stack([np.cos(turn), np.sin(turn)])
    north, east = np.radians(angles.T)
    points = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north) + 0 * east]
    return np.column_stack(points)


def unwrapped(values: np.ndarray, labels: np.ndarray, period: float) -> np.ndarray:
    """Each value within half a turn of its cluster's mean, so that plain means are right."""
    points = np.nan_to_num(np.exp(2j * np.pi * values / period))
    means = np.arctan2(np.bincount(labels, points.imag), np.bincount(labels, points.real))
    low = -period / 2 if np.nanmin(values) < 0 else 0
    means = ((means * period / (2 * np.pi) - low) % period + low)[labels]
    return values - period * np.round((values - means) / period)


def by_shape(X: np.ndarray, centre: bool) -> np.ndarray:
    """Rows of unit length, judged on the values present. A row without a shape becomes blank.

    The squared distance between two is twice the cosine distance or, if they are centred first,
    twice the correlation distance.
    """
    present = np.maximum((~np.isnan(X)).sum(axis=1, keepdims=True), 1)
    size = np.fmax.reduce(abs(X), axis=1, keepdims=True)
    X = X / np.where(size > 0, size, np.nan)
    if centre:
        X = X - np.nansum(X, axis=1, keepdims=True) / present
    length = np.sqrt(np.nansum(X * X, axis=1, keepdims=True) * X.shape[1] / present)
    return X / np.where(length > 1e-12, length, np.nan)
