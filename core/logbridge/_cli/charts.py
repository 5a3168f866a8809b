"""Curves drawn with characters."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from logbridge import Series

_LEVELS = "▁▂▃▄▅▆▇█"
_BRAILLE_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]])


def sparkline(values: ArrayLike, width: int) -> str:
    """`!` stands for a stretch with NaN or an infinity."""
    stretches = np.array_split(values, min(width, np.size(values)))
    with np.errstate(all="ignore"):
        means = np.array([stretch.mean() for stretch in stretches])
    finite = np.isfinite(means)
    levels = iter(_scaled(means[finite], len(_LEVELS)))
    return "".join(_LEVELS[next(levels)] if ok else "!" for ok in finite)


def plot(series: Series, width: int, height: int) -> list[str]:
    """Every point is drawn, so that no spike is averaged away."""
    finite = np.isfinite(series.values)
    lines = []
    if finite.any():
        values = series.values[finite]
        labels = {0: f"{values.max():.4g}", height - 1: f"{values.min():.4g}"}
        margin = max(map(len, labels.values()))
        columns = max(width - margin - 2, 8)
        across, down = 2, 4
        xs = _scaled(series.steps.astype(float), columns * across)[finite]
        dots = _joined_dots(xs, _scaled(-values, height * down), (height * down, columns * across))
        cells = (dots.reshape(height, 4, columns, 2) * _BRAILLE_DOTS[:, None]).sum(axis=(1, 3))
        rows = ["".join(chr(0x2800 + cell) if cell else " " for cell in row) for row in cells]
        lines = [f"{labels.get(at, ''):>{margin}} |{row}".rstrip() for at, row in enumerate(rows)]
        first, last = f"{series.steps[0]:,}", f" {series.steps[-1]:,}"
        lines.append(f"{'':{margin}} +{'-' * columns}")
        lines.append(f"{'':{margin}}  {first}{last:>{max(columns - len(first), 0)}}")
    if not finite.all():
        first_bad = series.steps[~finite][0]
        lines.append(f"{(~finite).sum():,} NaN or infinite, first at step {first_bad:,}")
    return lines


def _scaled(values: np.ndarray, levels: int) -> np.ndarray:
    if not len(values) or values.min() == values.max():
        return np.full(len(values), levels // 2)
    # Halved first, so that the range of extreme values does not overflow.
    share = (values / 2 - values.min() / 2) / max(values.max() / 2 - values.min() / 2, 5e-324)
    scaled: np.ndarray = np.round(share * (levels - 1)).astype(int)
    return scaled


def _joined_dots(xs: np.ndarray, ys: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    dots = np.zeros(shape, bool)
    dots[ys, xs] = True
    between = np.arange(xs[0], xs[-1] + 1)
    dots[np.round(np.interp(between, xs, ys)).astype(int), between] = True
    return dots
