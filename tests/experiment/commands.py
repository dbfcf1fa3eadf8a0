"""The real command, in a process of its own."""

import signal
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "simulator"]


def arwsim(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options
    )


def started(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A background shell ignores Ctrl-C, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def tables(folder):
    return {
        name: (folder / name).read_bytes() for name in ("runs.csv", "curves.csv", "attacks.csv")
    }
