"""What a worker may ask of the kernel. Starlark has no way to reach a file or a socket; this holds even if it had."""

import errno
import os
import resource
import sys

from tickwell import limits

# Memory, clocks, signals, and the pipes that are already open. Nothing that opens, connects, spawns or signals another.
_SYSTEM_CALLS = """
    read pread64 write writev close mmap munmap mremap madvise mprotect brk futex sched_yield getrandom clock_gettime
    gettimeofday setitimer getpid getppid gettid rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack
    restart_syscall exit exit_group"""
_GROWTH_MAX = 24 * limits.MIB  # Past this a worker is replaced, which also bounds its caches.


class MemoryCap:
    """A run's allowance, on top of what the worker had mapped when it started. Only Linux enforces one."""

    def __init__(self) -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold a guest's data in the clear.
        self._statm = os.open("/proc/self/statm", os.O_RDONLY) if sys.platform == "linux" else None
        self._mb = 0
        self._mapped, self._resident = self._usage()
        self._ceiling = self._mapped + limits.memory_mb_max * limits.MIB
        if (inherited := resource.getrlimit(resource.RLIMIT_AS)[1]) != resource.RLIM_INFINITY:
            self._ceiling = min(self._ceiling, inherited)

    def set(self, mb: int) -> None:
        if self._mapped and mb != self._mb:
            self._mb = mb
            resource.setrlimit(resource.RLIMIT_AS, (min(self._mapped + mb * limits.MIB, self._ceiling), self._ceiling))

    def grown(self) -> bool:
        return self._usage()[1] - self._resident > _GROWTH_MAX

    def _usage(self) -> tuple[int, int]:
        """Bytes mapped and bytes resident."""
        if self._statm is None:
            return 0, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        mapped, resident, *_ = os.pread(self._statm, 100, 0).split()
        return int(mapped) * resource.getpagesize(), int(resident) * resource.getpagesize()


def confine() -> bool:
    """Shut out every other system call, for good. Import everything first. False where that cannot be done."""
    if sys.platform != "linux":
        return False
    import seccompy

    if not seccompy.supported():
        return False
    rules = seccompy.Filter(default=seccompy.Action.ERRNO | errno.EPERM)
    for call in _SYSTEM_CALLS.split():
        rules.allow(call)
    rules.allow("prlimit64", args={0: 0, 1: resource.RLIMIT_AS})
    rules.load()
    return True
