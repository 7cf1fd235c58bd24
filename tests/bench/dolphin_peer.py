"""dolphin's phase linking from NumPy to NumPy, with its default test of neighbours."""

import importlib.util
import sys
from unittest.mock import MagicMock

import numpy as np

HALF_WINDOW = (7, 14)


def is_installed():
    return importlib.util.find_spec("dolphin") is not None


def load():
    """Its arithmetic needs neither GDAL nor its workflows, which import far more."""
    for name in "osgeo", "dolphin.workflows":
        sys.modules.setdefault(name, MagicMock())
    import dolphin
    from dolphin import phase_link
    from dolphin.shp import _glrt

    return dolphin, phase_link, _glrt


def linked(stack, strides, ministack=30):
    """A longer stack goes as in its sequential workflow: with the last ten compressed images."""
    dolphin, phase_link, glrt = load()
    amplitude = abs(stack)
    alike = glrt.estimate_neighbors(
        amplitude.mean(0), amplitude.var(0), HALF_WINDOW, strides, len(stack), 0.001
    )
    compressed, phases = [], []
    for first in range(0, len(stack), ministack):
        dates, earlier = stack[first : first + ministack], compressed[-10:]
        result = phase_link.run_phase_linking(
            np.concatenate([earlier, dates], dtype="c8") if earlier else dates,
            dolphin.HalfWindow(*HALF_WINDOW),
            dolphin.Strides(*strides),
            reference_idx=max(len(earlier) - 1, 0),
            neighbor_arrays=alike,
            compute_crlb=False,
        )
        phases.append(result.cpx_phase[len(earlier) :])
        if first + ministack < len(stack):
            compressed.append(phase_link.compress(dates, phases[-1]))
    return phases[0] if len(phases) == 1 else np.concatenate(phases)
