"""The process that `forking` asks for forks: template.py MODULE:FUNCTION [IMPORT…], with requests on standard input."""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import time


def await_request():
    """Returns only in a fork, with its streams in place. Exits when the tests have gone."""
    requests, (alarm, bell), running = socket.socket(fileno=os.dup(0)), socket.socketpair(), {}
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)  # A handler that did the work could interrupt itself.
    while True:
        if alarm in select.select([requests, alarm], [], [])[0]:
            alarm.recv(4096)
            report_exits(running)
            continue
        descriptors = socket.recv_fds(requests, 1, 4)[1] or os._exit(0)
        news, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
        with news.makefile("rb") as lines:
            request = json.loads(lines.readline())
        if not (pid := os.fork()):
            break
        running[pid] = news
        tell(news, pid)
        for stream in streams:
            os.close(stream)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
    for inherited in (requests, alarm, bell, news, *running.values()):
        inherited.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return request


def report_exits(running):
    while running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        with running.pop(ended[0]) as news:
            tell(news, os.waitstatus_to_exitcode(ended[1]))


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
