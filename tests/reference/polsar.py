"""Polarimetry from its definitions. An image of matrices is (rows, columns, n, n)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

ROOT2 = np.sqrt(2)
PAULI = np.array([[1, 0, 1], [1, 0, -1], [0, ROOT2, 0]]) / ROOT2


def outer(*vector):
    k = np.stack([np.asarray(part, complex) for part in vector], -1)
    with np.errstate(invalid="ignore"):
        return np.einsum("...i,...j->...ij", k, k.conj())


def matrices(channels, kind="C3"):
    """Single looks from a dictionary of channels."""
    s = {name: values.astype(complex) for name, values in channels.items()}
    if kind == "C4":
        return outer(s["HH"], s["HV"], s["VH"], s["VV"])
    with np.errstate(invalid="ignore"):
        x = np.mean([s[name] for name in ("HV", "VH") if name in s], axis=0)
        if kind == "T3":
            return outer((s["HH"] + s["VV"]) / ROOT2, (s["HH"] - s["VV"]) / ROOT2, ROOT2 * x)
        return outer(s["HH"], ROOT2 * x, s["VV"])


def t3_of(c3):
    return PAULI @ c3 @ PAULI.T


def span(m):
    return np.einsum("...ii", m).real


def masked(m):
    """The matrices with invalid ones zeroed, and a mask of the valid ones that broadcasts."""
    valid = (np.isfinite(m).all((2, 3)) & m.any((2, 3)))[..., None, None]
    return np.where(valid, m, 0), valid


def ratio(a, b):
    with np.errstate(invalid="ignore", divide="ignore"):
        return a / b


def looks(m, down, across):
    rows, columns = len(m) // down, m.shape[1] // across
    total, count = (
        a[: rows * down, : columns * across].reshape(rows, down, columns, across, -1).sum((1, 3))
        for a in masked(m)
    )
    return ratio(total, count).reshape(rows, columns, *m.shape[2:])


def windows(a, size):
    """Each pixel's window, as two more axes, with zeros outside the image."""
    padding = [(size // 2, size // 2)] * 2 + [(0, 0)] * (a.ndim - 2)
    return sliding_window_view(np.pad(a, padding), (size, size), (0, 1))


def boxcar(m, size):
    m, valid = masked(m)
    mean = ratio(windows(m, size).sum((-2, -1)), windows(valid, size).sum((-2, -1)))
    return np.where(valid, mean, np.nan)


def nearer_side(own_means, means, sides, edge, of_line):
    """+1 or -1 for each pixel, from the means of its nine sub-windows, and where that is clear."""
    ahead, behind = (np.where(sides[edge] == sign, means, np.nan) for sign in (1, -1))
    contrast = np.maximum(
        np.fmin.reduce(ahead, -1) / np.fmax.reduce(behind, -1),
        np.fmin.reduce(behind, -1) / np.fmax.reduce(ahead, -1),
    )
    centre = np.where(contrast > 2, of_line, means[..., 4])
    place = np.array([5, 2, 1, 0])[edge][..., None]
    to_ahead, to_behind = (
        np.nan_to_num(abs(np.log(np.take_along_axis(own_means, at, -1)[..., 0] / centre)), nan=1e9)
        for at in (place, 8 - place)
    )
    close = (abs(to_ahead - to_behind) < 1e-5) & (to_ahead < 1e9) | (abs(contrast - 2) < 1e-5)
    return np.where(to_ahead < to_behind, 1, -1)[..., None, None], ~close


def refined_lee(m, size, enl=1, darker=False):
    """Also returns where the choice of the half window is clear, so rounding cannot change it."""
    m, valid = masked(m)
    power, present = windows(span(m), size), windows(valid[..., 0, 0], size)
    side = {5: 3, 7: 3, 9: 5, 11: 5}[size]
    starts = (0, (size - side) // 2, size - side)
    boxes = [(..., slice(r, r + side), slice(c, c + side)) for r in starts for c in starts]
    means = np.stack([ratio(power[b].sum((2, 3)), present[b].sum((2, 3))) for b in boxes], -1)
    own_means, means = means, np.where(np.isnan(means), means[..., 4:5], means)

    def sides(n):
        y, x = np.mgrid[:n, :n] - n // 2
        return np.sign([x, x - y, -y, -x - y])

    gradients = np.nan_to_num(means) @ sides(3).reshape(4, 9).T
    edge = abs(gradients).argmax(-1)
    brighter = np.take_along_axis(gradients, edge[..., None], -1)[..., None] > 0
    sign, decided = np.where(brighter, -1, 1), True
    if not darker:
        line = present & (sides(size)[edge] == 0)
        of_line = ratio((line * power).sum((2, 3)), line.sum((2, 3)))
        sign, decided = nearer_side(own_means, means, sides(3).reshape(4, 9), edge, of_line)
    half = present & (sign * sides(size)[edge] >= 0)
    count = half.sum((2, 3))
    mean_power = ratio((half * power).sum((2, 3)), count)
    variance = ratio((half * (power - mean_power[..., None, None]) ** 2).sum((2, 3)), count)
    weight = ratio(variance - mean_power**2 / enl, variance * (1 + 1 / enl)).clip(0)
    mean = ratio(np.einsum("rcijyx,rcyx->rcij", windows(m, size), half), count[..., None, None])
    ranked = np.sort(abs(gradients))
    clear = decided & ~(ranked[..., 3] - ranked[..., 2] < 1e-5 * means.max(-1))
    return np.where(valid, mean + weight[..., None, None] * (m - mean), np.nan), clear


def h_a_alpha(t3):
    values, vectors = np.linalg.eigh(t3)
    p = np.maximum(values / values[..., 2:], 1e-300)
    p /= p.sum(-1, keepdims=True)
    angles = np.arctan2(np.linalg.norm(vectors[..., 1:, :], axis=-2), abs(vectors[..., 0, :]))
    return {
        "entropy": (p * np.log(p)).sum(-1) / -np.log(3),
        "anisotropy": (p[..., 1] - p[..., 0]) / (p[..., 1] + p[..., 0]),
        "alpha": np.degrees((p * angles).sum(-1)),
    }


def freeman(c):
    """Surface, double-bounce and volume power of one matrix, through the model's parameters."""
    volume = 4 * c[1, 1].real
    hh, vv = c[0, 0].real - 3 / 8 * volume, c[2, 2].real - 3 / 8 * volume
    if min(hh, vv) <= 0:
        return 0, 0, span(c)
    z = c[0, 2] - volume / 8
    fixed = -1 if z.real >= 0 else 1  # The weaker mechanism's ratio of HH to VV.
    weak = max(0, (hh * vv - abs(z) ** 2) / (hh + vv - 2 * fixed * z.real))
    strong = hh + vv - 2 * weak
    return (strong, 2 * weak, volume) if fixed < 0 else (2 * weak, strong, volume)


def yamaguchi(t):
    """Surface, double-bounce, volume and helix power of one matrix."""
    c = PAULI.T @ t @ PAULI
    decibels = 10 * np.log10(c[2, 2].real / c[0, 0].real)
    if -2 < decibels <= 2:
        cloud = np.diag([2, 1, 1]) / 4
    else:
        tilt = -5 * np.sign(decibels)
        cloud = np.array([[15, tilt, 0], [tilt, 7, 0], [0, 0, 8]]) / 30
    helix = 2 * abs(t[1, 2].imag)
    if helix / 2 > t[2, 2].real:
        helix = 0
    volume = (t[2, 2].real - helix / 2) / cloud[2, 2]
    rest = span(t) - volume - helix
    if rest <= 0:
        return 0, 0, span(t) - helix, helix
    surface = t[0, 0].real - volume * cloud[0, 0]
    shared = abs(t[0, 1] + t[0, 2] - volume * cloud[0, 1]) ** 2
    surface += shared / surface if surface > rest - surface else -shared / (rest - surface)
    surface = min(max(surface, 0), rest)
    return surface, rest - surface, volume, helix


def dual_products(c2):
    """By the eigenvalues and eigenvectors of C2 = (co, cross)."""
    values, vectors = np.linalg.eigh(c2)
    p = np.maximum(values / span(c2)[..., None], 1e-300)
    co, cross = c2[..., 0, 0].real, c2[..., 1, 1].real
    dop, q = p[..., 1] - p[..., 0], np.minimum(cross / co, 1)
    angles = np.arctan2(abs(vectors[..., 1, :]), abs(vectors[..., 0, :]))
    return {
        "entropy": -(p * np.log2(p)).sum(-1),
        "alpha": np.degrees((p * angles).sum(-1)),
        "dop": dop,
        "dprvi": 1 - dop * p[..., 1],
        "rvi": 4 * cross / (co + cross),
        "dprvic": 1 - (1 - q) / (1 + q) / (1 + q),
    }


def m_chi(c2, sign=1):
    """From the wave's ellipticity chi; `sign` is that of Im C12 for a trihedral."""
    polarised = dual_products(c2)["dop"] * span(c2)
    sine = 2 * sign * c2[..., 0, 1].imag / polarised
    return {
        "mchi_surface": polarised * (1 + sine) / 2,
        "mchi_double": polarised * (1 - sine) / 2,
        "mchi_volume": span(c2) - polarised,
    }


def deorient(t3):
    """The angle in degrees and the turned T3, by the axes of the real part of its lower block."""
    major = np.linalg.eigh(t3[..., 1:, 1:].real)[1][..., 1]
    double = np.arctan(major[..., 1] / major[..., 0])
    c, s, zero = np.cos(double), np.sin(double), 0 * double
    turn = np.moveaxis([[zero + 1, zero, zero], [zero, c, s], [zero, -s, c]], (0, 1), (-2, -1))
    return np.degrees(double / 2), turn @ t3 @ turn.swapaxes(-1, -2)


def diagonal(*intensities):
    return np.stack(intensities, -1).astype(float)[..., None] * np.eye(len(intensities))
