"""Push services, through Apprise. It blocks and is slow to import, so both happen on threads of its own.

Apprise's own words may quote a URL or a reply. So they reach no log, and no refusal.
"""

import asyncio
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tickwell import limits
from tickwell.features.notify import failures, fitting, priorities
from tickwell.features.notify.targets import Target
from tickwell.records.triggers.reminder import Priority
from tickwell_spaces.errors import BadInput, Unavailable

NUDGE = "Something is waiting for you in tickwell."

_THREADS = ThreadPoolExecutor(limits.notify_sends_max * (limits.notify_targets_max + 2), "notify")
"""The threads for Apprise, started as they are needed.

There is one for each slot of `notify.send`, and some for trials.
"""
_ITS_LIBRARIES = ("urllib3", "requests_oauthlib", "oauthlib")
_PING_WHOM_THE_TEXT_NAMES = ("Discord", "Fluxer", "Guilded")
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+]{1,31}://")


async def check(url: str) -> None:
    """Refuse a URL that Apprise cannot use. Nothing is sent."""
    await asyncio.get_running_loop().run_in_executor(_THREADS, _open, url)


async def send(target: Target, title: str, text: str, priority: Priority | None = None) -> None:
    """Sends one message, cut to what the service takes. With no priority, the URL's own applies.

    Raises `notify.rejected` if no retry can mend the failure, and otherwise `notify.failed`. That ends in
    "Retry after N s." if the service asks for a pause.
    """
    if target.nudge:
        title, text = "", NUDGE
    try:
        async with asyncio.timeout(limits.notify_seconds):
            await asyncio.get_running_loop().run_in_executor(_THREADS, _send, target.url, title, text, priority)
    except TimeoutError:
        message = f"The service did not answer within {limits.notify_seconds} s. Check that it is up."
        raise Unavailable("notify.failed", message) from None


def _open(url: str, arguments: dict[str, object] | None = None) -> Any:
    """Returns the plugin for a URL. `arguments` take the place of what the URL says."""
    for name in _ITS_LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    its_log = logging.getLogger("apprise")
    its_log.propagate = False
    its_log.addFilter(failures.filter_log)
    its_log.setLevel(logging.DEBUG)  # For the filter alone, which passes only warnings on.
    from apprise import Apprise, AppriseAsset, OverflowMode, plugins

    # Given a deadline, Apprise sends from one small pool of its own, which a stalled service fills for all the others.
    # Some plugins show `app_desc` in place of an empty title.
    asset = AppriseAsset(app_id="tickwell", app_desc="tickwell", service_timeout=0)
    service: Any
    try:
        parsed = plugins.url_to_dict(url) if _SCHEME.match(url) else None  # type: ignore[no-untyped-call]
        service = Apprise.instantiate(parsed | (arguments or {}), asset) if parsed else None
    except Exception:
        service = None
    if service is None:
        message = "Apprise cannot use that URL. Write one like ntfys://HOST/TOPIC or tgram://BOT_TOKEN/CHAT_ID."
        raise BadInput("notify.invalid_url", message)
    service.socket_read_timeout = min(service.socket_read_timeout, limits.notify_seconds)  # Its thread ends too.
    # Whatever the URL says, a send is one message, tried once, and a failure is reported.
    service.overflow_mode, service.retry, service.optional = OverflowMode.UPSTREAM, 0, False
    service.interpret_emojis = bool(service.interpret_emojis)  # Left open, Discord would read ":pill:".
    return service


def _send(url: str, title: str, text: str, priority: Priority | None) -> None:
    service = _open(url)
    name = type(service).__name__.removeprefix("Notify")
    if priority and (arguments := priorities.arguments(name, service, priority)):
        service = _open(url, arguments)
    _forbid_long_pauses(service)
    from apprise import Apprise

    with failures.watching() as attempt:
        try:
            pings = _fix_pings(service) if name in _PING_WHOM_THE_TEXT_NAMES else ""
            title, text = fitting.fit(name, service, title, text, reserved=len(pings))
            result = Apprise(service).notify(text, title, body_format="text", interpret_escapes=False)
        except Exception as error:
            raise Unavailable("notify.failed", f"Apprise failed with {type(error).__name__}. Check the URL.") from None
        with result:
            if not result:
                raise attempt.refusal()


def _forbid_long_pauses(service: Any) -> None:
    """A plugin that has used up its quota sleeps until the next. It would send long after it was given up on."""
    throttle = service.throttle

    def briefly(last_io: object = None, wait: float | None = None) -> None:
        if wait and wait > limits.notify_seconds / 2:
            raise failures.Busy(wait)
        throttle(last_io, wait)

    service.throttle = briefly


def _fix_pings(service: Any) -> str:
    """Has a plugin ping only whom the URL's `ping` names. Returns what that adds to the text."""
    pings = service.ping_payload(" ".join(service.ping))
    service.ping_payload = lambda *_: pings
    return str(pings.get("content", ""))
