"""Catches the program in the middle of a job."""

import os
import signal
import subprocess
import time

from support.program import BINARY


def start_writing(gpuproc, *words):
    """Starts a job of many chunks on the CPU, and suspends it once its temporary file exists."""
    before = set(gpuproc.folder.glob(".gpuproc-*.tmp"))
    process = subprocess.Popen(
        [BINARY, *map(str, words), "--device", "cpu"],
        cwd=gpuproc.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    while True:
        process.send_signal(signal.SIGSTOP)
        event = os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert event.si_code == os.CLD_STOPPED, "the job ended before it was caught"
        if set(gpuproc.folder.glob(".gpuproc-*.tmp")) - before:
            return process
        process.send_signal(signal.SIGCONT)
        time.sleep(0.001)
