"""Lag-profile inversion, written out in full, and scatter whose ACF is known."""

import numpy as np
from reference import noise
from reference.cleaning import delayed


def since_last(flags):
    """For each sample, how long ago a flag was last set; huge if it never was."""
    time = np.arange(flags.shape[-1])
    return time - np.maximum.accumulate(np.where(flags, time, -(10**6)), axis=-1)


def place_powers(echo, sent, usable):
    places, powers = since_last(sent != 0), abs(echo) ** 2
    result = np.full(echo.shape, powers[usable & (places > 0)].mean())
    for place in np.unique(places[usable]):
        if (here := usable & (places == place)).sum() >= 100:
            result[places == place] = powers[here].mean()
    return result


def lag_profiles(echo, sent, usable, edges, lags, own=True, decode=False, farthest=None):
    """ACF and variance, each (gates + 1, lags), with the background last.

    The arrays are a stream, or rows that stand alone. `own` marks the samples of the period.
    The nearest scatterer of a product is hardly beyond `farthest`, or else the gates' end.
    """
    stream = echo.ndim == 1
    own = np.atleast_2d(np.broadcast_to(own, echo.shape))
    echo, sent, usable = np.atleast_2d(echo.astype(complex), sent.astype(complex), usable)
    powers = place_powers(echo, sent, usable & own)
    if stream:
        own = own & (np.arange(echo.shape[1]) > edges[-1])
    acf = np.full((len(edges), len(lags)), np.nan, complex)
    variance = acf.real.copy()
    for column, lag in enumerate(lags):

        def later(array, lag=lag):
            return np.pad(array, [(0, 0), (0, lag)])[:, lag:]

        code = sent.conj() * later(sent)
        nearest = since_last(code != 0)
        used = own & usable & later(usable) & (nearest >= edges[0])
        used &= nearest <= (farthest or edges[-1]) + 1
        gates = [
            sum(delayed(code, delay)[used] for delay in range(*gate))
            for gate in zip(edges[:-1], edges[1:], strict=True)
        ]
        sigma = np.sqrt(powers * later(powers))[used]
        model = np.array([*gates, np.ones(used.sum())]).T / sigma[:, None]
        seen = model.any(axis=0)
        normal = model[:, seen].conj().T @ model[:, seen]
        inverse = np.diag(1 / normal.diagonal()) if decode else np.linalg.inv(normal)
        products = (echo.conj() * later(echo))[used] / sigma
        acf[seen, column] = inverse @ (model[:, seen].conj().T @ products)
        variance[seen, column] = inverse.diagonal().real
    return acf, variance


def scatter(rng, sent, powers, memory):
    """A stream's echo from independent first-order processes, one for each delay.

    The ACF at delay d is powers[d] * memory**lag.
    """
    from scipy.signal import lfilter

    echo = np.zeros(len(sent), complex)
    for delay in np.flatnonzero(powers):
        drive = noise(rng, len(sent)) * np.sqrt(powers[delay] * (1 - abs(memory) ** 2))
        echo += delayed(sent, delay) * lfilter([1], [1, -memory], drive)
    return echo


def alternating_codes(bits):
    """The 2 * bits strong alternating codes, whose ambiguities cancel over a cycle."""
    signs = np.ones((1, 1))
    while len(signs) < 2 * bits:
        signs = np.block([[signs, signs], [signs, -signs]])
    columns = {8: [0, 1, 2, 4, 8, 3, 7, 14]}[bits]
    return signs[:, columns]
