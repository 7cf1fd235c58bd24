"""Keeps devices warm, and waits for jobs in a way that lets Ctrl-C, logging and threads work."""

import atexit
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpuproc import _native
from gpuproc.descriptions import with_keywords

LOGGER = logging.getLogger("gpuproc")
LEVELS = [logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR]
POLL_SECONDS = 0.05
CLEAN_UP_SECONDS = 0.5
MOST_SESSIONS = 16

sessions: dict[tuple[tuple[str, bytes], ...], _native.Session] = {}
unfinished: dict[_native.Job, object] = {}
"""Each with the arrays that it may still read."""


def session_for(*options: tuple[str, bytes]) -> _native.Session:
    if len(sessions) > MOST_SESSIONS:
        release()
    return sessions.get(options) or sessions.setdefault(options, _native.Session(options))


def release() -> None:
    """Frees the threads and the buffers, on the host and on GPUs, that calls keep for the next."""
    sessions.clear()


@contextmanager
def following(progress: bool | Callable[[float], object]) -> Iterator[Callable[[float], object]]:
    if progress is not True:
        yield progress or (lambda share: None)
        return
    from tqdm.auto import tqdm

    with tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
        yield lambda share: bar.update(share - bar.n)


def finish(job: _native.Job, arrays: object, show: Callable[[float], object]) -> str:
    """Returns the report. If anything interrupts the wait, it stops the job too."""
    try:
        unfinished[job] = arrays
        while not job.wait(POLL_SECONDS):
            pass_on_messages(job)
            show(job.progress())
    except BaseException:
        job.stop()
        if not job.wait(CLEAN_UP_SECONDS):  # It then ends in the background.
            job.remove_files()
        raise
    finally:
        for other in list(unfinished):
            if other.wait(0):
                unfinished.pop(other, None)
        pass_on_messages(job)
    report = job.report()
    show(1)
    return report


def pass_on_messages(job: _native.Job) -> None:
    for level, text in job.take_messages():
        if LOGGER.isEnabledFor(LEVELS[level]):
            LOGGER.log(LEVELS[level], "%s", with_keywords(text))


@atexit.register
def stop_all() -> None:
    for job in list(unfinished):
        job.stop()
        while not job.wait(POLL_SECONDS):
            pass
    release()


def forget_threads() -> None:
    """They are not in a forked process, which would wait for them for ever."""
    _native.keep_for_ever([*sessions.values(), *unfinished])
    sessions.clear()
    unfinished.clear()


os.register_at_fork(after_in_child=forget_threads)
