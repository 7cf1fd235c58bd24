"""Series of SAR images, as (date, row, column). Missing pixels are NaN."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from reference import noise
from scipy import stats


def window_sums(image, window):
    margins = [(side // 2, side // 2) for side in window]
    return sliding_window_view(np.pad(np.nan_to_num(image), margins), window).sum((-2, -1))


def local_mean(image, window):
    present = ~np.isnan(image)
    mean = window_sums(image, window) / np.maximum(window_sums(present * 1.0, window), 1)
    return np.where(present, mean, np.nan)


def block_mean(image, looks):
    rows, columns = (size // side for size, side in zip(image.shape, looks, strict=True))
    blocks = image[: rows * looks[0], : columns * looks[1]].reshape(rows, looks[0], columns, -1)
    count = (~np.isnan(blocks)).sum((1, 3))
    return np.nansum(blocks, (1, 3)) * np.where(count, 1 / np.maximum(count, 1), np.nan)


def despeckled(stack, window):
    means = np.array([local_mean(image.astype(float), window) for image in stack])
    dates = np.maximum((~np.isnan(means)).sum(0), 1)
    return means * np.nansum(stack / means, 0) / dates


def coherence(first, second, looks=(1, 1), window=(1, 1)):
    """Complex. A pixel that either date lacks is left out."""
    both = np.where(abs(first * second) > 0, 1.0, np.nan)
    cross, one, other = (
        local_mean(block_mean(both * a * b.conj(), looks), window)
        for a, b in [(first, second), (first, first), (second, second)]
    )
    return cross * (one * other).real ** -0.5


def directions(matrices, changed):
    """For one pixel's dates: each interval's direction, and the largest step in dB."""
    ways, steps, start = [], [0], 0
    for date, is_change in enumerate(changed, 1):
        ways.append(0)
        if is_change:
            before = matrices[start:date].mean(0)
            signs = set(np.sign(np.linalg.eigvalsh(matrices[date] - before)))
            ways[-1] = 1 if signs == {1} else 2 if signs == {-1} else 3
            steps.append(10 * np.log10(np.trace(matrices[date]).real / np.trace(before).real))
            start = date
    return ways, max(steps, key=abs)


def linked(stack, row, column, window=(15, 29), significance=0.001, evd=False):
    """One pixel's phases as unit numbers, its temporal coherence, its neighbours, and whether EMI
    had to give way to EVD."""
    dates, (down, across) = len(stack), (side // 2 for side in window)
    top, left = max(row - down, 0), max(column - across, 0)
    near = stack[:, top : row + down + 1, left : column + across + 1].astype(complex)
    ratio = (abs(near) ** 2).sum(0) / (abs(stack[:, row, column].astype(complex)) ** 2).sum()
    alike = dates * np.log((2 + ratio + 1 / ratio) / 4) < stats.chi2.isf(significance, 1)
    alike[row - top, column - left] = False
    samples = near[:, alike] / np.linalg.norm(near[:, alike], axis=1, keepdims=True)
    c = samples @ samples.conj().T
    sizes = abs(c) + 1e-6 * np.eye(dates)
    falls_back = np.linalg.eigvalsh(sizes).min() <= 0
    vector = np.linalg.eigh(c * (-abs(c) if evd or falls_back else np.linalg.inv(sizes)))[1][:, 0]
    phases = np.exp(1j * np.angle(vector / vector[0]))
    left_over = (c / abs(c) / np.outer(phases, phases.conj()))[np.triu_indices(dates, 1)]
    return phases, abs(left_over.mean()), alike.sum(), falls_back


def decorrelating(rng, phases, shape, first=0.8, lasting=0.2, dates_to_fade=5):
    """Speckle of power 1, whose coherence fades from `first` to `lasting`."""
    apart = abs(np.subtract.outer(*[np.arange(len(phases))] * 2))
    gamma = np.where(apart, lasting + (first - lasting) * np.exp(-apart / dates_to_fade), 1)
    mixing = (np.linalg.cholesky(gamma) * np.exp(1j * phases)[:, None]).astype("c8")
    return np.tensordot(mixing, noise(rng, len(phases), *shape), 1)


def phase_error(phase, expected):
    return abs(np.angle(np.exp(1j * (phase - expected))))
