"""The process that `forking` asks for forks: template.py MODULE:FUNCTION [IMPORT…], with requests on standard input."""

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
import time


def await_request():
    """Returns only in a fork, with its streams in place. Exits when the tests have gone."""
    requests, running = socket.socket(fileno=os.dup(0)), {}

    def report_exits(*_):
        with contextlib.suppress(ChildProcessError):  # A second signal may run this inside itself.
            while running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with running.pop(ended[0]) as news:
                    tell(news, os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, report_exits)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        news, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        with news.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if pid := os.fork():
            running[pid] = news
            tell(news, pid)
        else:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in (requests, news, *running.values()):
                inherited.close()
        for number, stream in enumerate(streams):
            if not pid:
                os.dup2(stream, number)
            os.close(stream)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        if not pid:
            return request
    os._exit(0)


def tell(news, number):
    with contextlib.suppress(ConnectionError):
        news.sendall(number.to_bytes(4, signed=True))


def main(entry, *imports):
    module, _, function = entry.partition(":")
    sys.path.append(os.getcwd())  # noqa: PTH109
    for name in (module, *imports):
        importlib.import_module(name)
    gc.freeze()  # A collection in a fork would copy every page.
    sys.argv[:], env, folder = await_request()
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    time.tzset()
    code = 0
    try:
        getattr(sys.modules[module], function)()
    except SystemExit as stop:
        code = stop.code or 0
    sys.stdout.flush()
    os._exit(code)  # Taking the interpreter down would cost more than most commands do.


if __name__ == "__main__":
    main(*sys.argv[1:])
