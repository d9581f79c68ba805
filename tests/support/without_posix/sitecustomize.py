"""With this folder on PYTHONPATH, romcert's own code meets what it would meet on Windows.

Libraries keep their POSIX, since on Windows they take other paths.
"""

import asyncio
import builtins
import os
import signal
import socket
import sys
from pathlib import Path
from types import ModuleType

MISSING = {
    os: "execv execve execvp fork getpgid getsid getuid geteuid kill killpg mkfifo nice O_NONBLOCK "
    "O_DIRECTORY posix_fallocate register_at_fork sched_getaffinity setsid statvfs sysconf",
    signal: "alarm pthread_kill setitimer SIGALRM SIGCONT SIGHUP SIGKILL SIGPIPE SIGSTOP SIGUSR1",
    socket: "AF_UNIX SO_REUSEPORT",
}
MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}


def asked_by_romcert():
    names = sys._getframe(2).f_globals
    return (names.get("__package__") or "").startswith("romcert")


def taken_away(name):
    def get(module):
        if asked_by_romcert():
            raise AttributeError(name)
        return vars(module)[name]

    return property(get, lambda module, value: vars(module).update({name: value}))


def importing(name, *arguments, real=builtins.__import__, **options):
    if name in MODULES and asked_by_romcert():
        raise ModuleNotFoundError(name)
    return real(name, *arguments, **options)


def opening(path, *arguments, real=os.open, **options):
    if asked_by_romcert() and Path(path).is_dir():
        raise PermissionError(path)
    return real(path, *arguments, **options)


for module, names in MISSING.items():
    gone = {name: taken_away(name) for name in names.split() if hasattr(module, name)}
    module.__class__ = type("Module", (ModuleType,), gone)
platform = property(lambda module: "win32" if asked_by_romcert() else vars(module)["platform"])
# A thread that waits for standard input would hang the loading of SciPy.
sys.__class__ = type("Module", (ModuleType,), {"platform": platform, "stdin": taken_away("stdin")})
builtins.__import__, os.open = importing, opening
del asyncio.SelectorEventLoop.add_signal_handler
