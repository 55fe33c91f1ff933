"""The Python that stays for a whole run. Each step is a fork of it, so that the libraries are imported only once.

It starts run.sh as its child, which asks for one step at a time through the functions of utils/resident.sh.
A request is a list of words, each ended by a zero byte: the working directory, the number of arguments, the module and
its arguments, and the environment. No word is empty, so one more zero ends the list. The answer is a line with the exit
status. Three zeros dismiss the resident: it stops any step, and then closes the channel.
"""

import atexit
import fcntl
import gc
import importlib
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

from bagvox.program import ERROR_PREFIX, STOPPING, say

# What most steps need. The libraries of a single step are left to that step.
PRELOADED = (
    "bagvox.steps.make_features",
    "bagvox.steps.enroll",
    "bagvox.steps.score",
    "bagvox.kernels.calling",
    "kaldi_native_io",
)
LOWEST_DESCRIPTOR = 100  # clear of those that scripts open by number
POLL_SECONDS, PAUSE_SECONDS, PATIENCE_SECONDS = 0.005, 0.2, 1
REQUEST_END, DISMISSAL = b"\0\0", b"\0\0\0"

Handlers = Mapping[signal.Signals, Any]


def stay_resident(command: list[str], environment: Mapping[str, str]) -> NoReturn:
    """Run the shell, and whatever it asks for. Its exit status is ours."""
    for module in PRELOADED:
        importlib.import_module(module)
    gc.freeze()  # or collecting would touch, and so copy, all that the forks share
    channel, far_end = socket.socketpair()
    with far_end, socket.socket(fileno=fcntl.fcntl(far_end, fcntl.F_DUPFD, LOWEST_DESCRIPTOR)) as inherited:
        address = {
            "BAGVOX_RESIDENT_PID": str(os.getpid()),
            "BAGVOX_RESIDENT_FD": str(inherited.fileno()),
            "BAGVOX_RESIDENT_PYTHON": environment["BAGVOX_PYTHON"],
        }
        shell = subprocess.Popen(command, env={**environment, **address}, close_fds=False)

    former_handlers = _pass_on_signals(shell)
    if request := _serve(channel, shell, former_handlers):
        _run(request)
    status = _as_in_a_shell(shell.wait())
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.exit(status)


def _pass_on_signals(shell: subprocess.Popen[bytes]) -> Handlers:
    """The first goes to the shell, which stops the run. Return the handlers that this replaces."""
    first: float | None = None

    def pass_on(number: int, _: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            # The shell may have got it too, as with Ctrl-C. A second one at once could end bash in mid-trap.
            signal.signal(signal.SIGALRM, lambda *_: shell.send_signal(number))
            signal.setitimer(signal.ITIMER_REAL, PAUSE_SECONDS)
        elif time.monotonic() - first > PATIENCE_SECONDS:  # the user will not wait for a step that is slow to stop
            sys.exit(128 + number)

    heeded = [each for each in (*STOPPING, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN]  # as by nohup
    return {each: signal.signal(each, pass_on) for each in heeded}


def _serve(channel: socket.socket, shell: subprocess.Popen[bytes], handlers: Handlers) -> list[str]:
    """Each fork returns with its request. The resident itself returns with none, once the shell asks no more."""
    with channel, suppress(ConnectionError):
        while request := _next_request(channel, shell):
            if not (fork := _fork(handlers)):
                return request
            channel.sendall(b"%d\n" % _wait(fork, channel, shell))
    return []


def _next_request(channel: socket.socket, shell: subprocess.Popen[bytes]) -> list[str]:
    """No words if there will be no more requests."""
    received = b""
    while not received.endswith(REQUEST_END):
        if shell.poll() is not None:
            return []
        if _has_news(channel):
            if not (more := channel.recv(2**16)) or DISMISSAL in received + more:
                return []
            received += more
    return os.fsdecode(received.removesuffix(REQUEST_END)).split("\0")


def _fork(handlers: Handlers) -> int:
    """As `os.fork`, but no signal reaches the copy before it has these handlers."""
    signal.pthread_sigmask(signal.SIG_BLOCK, handlers)
    if not (fork := os.fork()):
        for number, handler in handlers.items():
            signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, handlers)
    return fork


def _run(request: list[str]) -> NoReturn:
    """As `python -m` would."""
    directory, count, *words = request
    sys.argv, variables = words[: int(count)], words[int(count) :]
    if directory != os.environ.get("PWD"):  # ours may have been renamed, or be closed to this user
        os.chdir(directory)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # as the shell gives a command in the background
    os.environ.clear()
    os.environ.update(dict(variable.split("=", 1) for variable in variables))
    status = 1

    @atexit.register  # so it is called after any that the step registers
    def skip_teardown() -> None:
        """Freeing every module would take as long as a step that is up to date."""
        sys.stdout.flush()
        os._exit(status)

    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        sys.exit(0)
    except SystemExit as ending:  # Python prints a code that is text
        status = (ending.code or 0) if isinstance(ending.code, int | None) else 1
        raise


def _wait(fork: int, channel: socket.socket, shell: subprocess.Popen[bytes]) -> int:
    """The fork's exit status. It is stopped if the shell dismisses us, or ends."""
    while not (ended := os.waitpid(fork, os.WNOHANG))[0]:
        if _has_news(channel) or shell.poll() is not None:
            os.kill(fork, signal.SIGTERM)
            return _as_in_a_shell(os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))
    if (code := os.waitstatus_to_exitcode(ended[1])) < 0:
        say(f"{ERROR_PREFIX}the step was ended by signal {-code} ({signal.strsignal(-code)})")
    return _as_in_a_shell(code)


def _has_news(channel: socket.socket) -> bool:
    return bool(select.select([channel], [], [], POLL_SECONDS)[0])


def _as_in_a_shell(code: int) -> int:
    """Python gives minus the number of a signal that ended a process."""
    return 128 - code if code < 0 else code
