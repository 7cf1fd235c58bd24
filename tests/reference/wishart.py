"""Statistics of complex Wishart matrices: non-local means, classes and changes, a pixel at a time
where that is plainer."""

import itertools

import numpy as np
from reference import noise, polsar
from scipy import stats


def speckle(rng, looks, rows, columns, mean):
    """Matrices of so many looks around a `mean`, which may be an image of matrices."""
    k = noise(rng, rows, columns, np.shape(mean)[-1], looks, dtype=complex)
    k = np.linalg.cholesky(mean) @ k
    return k @ k.conj().swapaxes(-1, -2) / looks


def ln_det(m):
    with np.errstate(invalid="ignore"):
        return np.linalg.slogdet(m)[1]


def nonlocal_means(m, search, patch, limit):
    """Also returns where no neighbour is so near the limit that rounding could decide."""
    reach, (rows, columns) = search // 2, m.shape[:2]
    padded = np.pad(m, [(reach, reach)] * 2 + [(0, 0)] * 2, constant_values=np.nan)
    weights, others, clear = [], [], True
    for down, right in itertools.product(range(search), repeat=2):
        if down == right == reach:
            continue
        other = padded[down : down + rows, right : right + columns]
        term = 2 * ln_det((m + other) / 2) - ln_det(m) - ln_det(other)
        total, count = (
            polsar.windows(a, patch).sum((2, 3)) for a in (np.nan_to_num(term), ~np.isnan(term))
        )
        distance = polsar.ratio(total, count) * patch**2 / limit
        clear &= ~(abs(distance - 1) < 1e-3)
        weights.append(np.where((distance < 1) & ~np.isnan(term), np.exp(-distance), 0))
        others.append(np.nan_to_num(other))
    weights.append(np.maximum(np.max(weights, 0), 1e-30))
    total = np.einsum("nrc,nrcij->rcij", weights, [*others, m])
    return total / np.sum(weights, 0)[..., None, None], clear


def classes(t3, iterations=10):
    """The labels of a list of matrices in 8 classes and in 16."""
    found = polsar.h_a_alpha(t3)
    band = np.digitize(found["entropy"], [0.5, 0.9], right=True)
    bounds = np.array([[48, 42], [50, 40], [55, 40]])[band]
    labels, results = 1 + 3 * band + (found["alpha"][:, None] <= bounds).sum(1), []
    for count in 8, 16:
        for _ in range(iterations):
            distances = np.full((count, len(t3)), np.inf)
            for label in set(labels) & set(range(1, count + 1)):
                mean = t3[labels == label].mean(0)
                distances[label - 1] = ln_det(mean) + polsar.span(np.linalg.inv(mean) @ t3)
            labels = distances.argmin(0) + 1
        results.append(labels)
        labels = labels + 8 * (found["anisotropy"] > 0.5)
    return results


def p_of_equal_means(means, looks, diagonal):
    """Box's test for one pixel's groups, each with its mean matrix and number of looks."""
    means, looks = np.array(means), np.array(looks, float)
    order, blocks = (1, means.shape[-1]) if diagonal else (means.shape[-1], 1)
    total, more = looks.sum(), len(looks) - 1
    statistic = total * ln_det(np.average(means, 0, looks)) - looks @ ln_det(means)
    freedom = more * blocks * order**2
    rho = 1 - (2 * order**2 - 1) / (6 * more * order) * ((1 / looks).sum() - 1 / total)
    omega = blocks * order**2 * (order**2 - 1) / (24 * rho**2) * ((looks**-2).sum() - total**-2)
    omega -= freedom / 4 * (1 - 1 / rho) ** 2
    return stats.chi2.sf(2 * rho * statistic, [freedom, freedom + 4]) @ [1 - omega, omega]


def changes(series, looks, significance, diagonal):
    """One pixel's overall p-value, and for each interval whether it changed."""

    def from_on(start):
        return p_of_equal_means(series[start:], [looks] * (len(series) - start), diagonal)

    changed, start = [], 0
    for date in range(1, len(series)):
        groups = [series[start:date].mean(0), series[date]], [(date - start) * looks, looks]
        changed.append(max(from_on(start), p_of_equal_means(*groups, diagonal)) <= significance)
        start = date if changed[-1] else start
    return from_on(0), changed
