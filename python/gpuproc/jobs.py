"""Keeps devices warm, and waits for jobs in a way that lets Ctrl-C, logging and threads work."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from weakref import WeakKeyDictionary

from gpuproc import _native
from gpuproc.calls import Call
from gpuproc.descriptions import with_keywords

LOGGER = logging.getLogger("gpuproc")
LEVELS = [logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR]
POLL_SECONDS = 0.05
CLEAN_UP_SECONDS = 0.5
LEAVING_SECONDS = 5
MOST_SESSIONS = 16

SessionOptions = tuple[tuple[str, bytes], ...]

sessions: dict[SessionOptions, _native.Session] = {}
idle_sessions: dict[SessionOptions, dict[int, _native.Session]] = {}
"""Those that are lent to one job at a time."""
open_jobs: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
"""What each lazy result keeps between its shares."""
unfinished: dict[_native.Job, object] = {}
"""Each with the arrays that it may still read."""
calls: list[int] = []
"""The thread of each call that is under way."""
exiting_thread: int | None = None


def leave_if_exiting() -> None:
    """Python ends daemon threads wherever they are, and inside our library that would abort it."""
    if exiting_thread not in (None, threading.get_ident()):
        raise SystemExit


@contextmanager
def calling() -> Iterator[None]:
    thread = threading.get_ident()
    calls.append(thread)
    try:
        leave_if_exiting()
        yield
    finally:
        calls.remove(thread)
        leave_if_exiting()


@contextmanager
def session_for(
    call: Call, on_device: bool = False, wanted: _native.Session | None = None
) -> Iterator[_native.Session]:
    """A job that waits for its caller's arrays gets a session to itself, `wanted` if that is idle.

    Those arrays may call gpuproc, and would otherwise queue behind the job that waits for them.
    """
    leave_if_exiting()
    options = call.session_options(on_device)
    if len(sessions) + len(idle_sessions) > MOST_SESSIONS:
        release()
    if call.fetcher is None:
        yield sessions.get(options) or sessions.setdefault(options, _native.Session(options))
        return
    idle = idle_sessions.setdefault(options, {})
    session = idle.pop(id(wanted), None)
    with suppress(KeyError):
        session = session or idle.popitem()[1]
    session = session or _native.Session(options)
    try:
        yield session
    finally:
        idle[id(session)] = session


def release() -> None:
    """Frees the threads and the buffers, on the host and on GPUs, that calls keep for the next."""
    open_jobs.clear()
    sessions.clear()
    idle_sessions.clear()
    _native.free_dropped_results()


@contextmanager
def following(progress: bool | Callable[[float], object]) -> Iterator[Callable[[float], object]]:
    if progress is not True:
        yield progress or (lambda share: None)
        return
    from tqdm.auto import tqdm

    with tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:
        yield lambda share: bar.update(share - bar.n)


def finish(
    job: _native.Job,
    call: Call,
    show: Callable[[float], object] = lambda share: None,
    most_level: int = logging.ERROR,
) -> str:
    """Returns the report. If anything interrupts the wait, it stops the job too."""
    try:
        unfinished[job] = call
        with call.fetcher.serving() if call.fetcher else nullcontext(lambda: None) as serve:
            shown = time.monotonic()
            while not job.wait(POLL_SECONDS):
                leave_if_exiting()
                serve()
                if time.monotonic() - shown >= POLL_SECONDS:
                    shown = time.monotonic()
                    pass_on_messages(job, most_level)
                    show(job.progress())
    except BaseException:
        job.stop()
        if not job.wait(CLEAN_UP_SECONDS):  # It then ends in the background.
            job.remove_files()
            release()  # The next call gets a session of its own, and does not wait for this one.
        raise
    finally:
        for other in list(unfinished):
            if other.wait(0):
                unfinished.pop(other, None)
        pass_on_messages(job, most_level)
    report = job.report()
    show(1)
    return report


def pass_on_messages(job: _native.Job, most_level: int) -> None:
    for number, text in job.take_messages():
        if LOGGER.isEnabledFor(level := min(LEVELS[number], most_level)):
            LOGGER.log(level, "%s", with_keywords(text))


def stop_all() -> None:
    for job in list(unfinished):
        job.stop()
        while not job.wait(POLL_SECONDS):
            pass
    release()


@atexit.register
def prepare_to_exit() -> None:
    global exiting_thread  # noqa: PLW0603
    exiting_thread = threading.get_ident()
    stop_all()
    # A thread that takes longer is in its caller's own code, such as that of a lazy array.
    deadline = time.monotonic() + LEAVING_SECONDS
    while calls and time.monotonic() < deadline:
        time.sleep(0.001)
    stop_all()


def forget_threads() -> None:
    """They are not in a forked process, which would wait for them for ever."""
    _native.keep_for_ever([dict(kept) for kept in (sessions, idle_sessions, open_jobs, unfinished)])
    release()
    unfinished.clear()
    calls[:] = [thread for thread in calls if thread == threading.get_ident()]


os.register_at_fork(after_in_child=forget_threads)
