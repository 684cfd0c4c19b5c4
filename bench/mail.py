"""From a mail's delivery to its rule's run, against Dovecot on loopback. The peer is a bare client in IDLE."""

import time
from collections.abc import Iterator

from bench.measuring import percentile_ms, scratch
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.served import Served
from tests.support.waiting import wait_for

ADDRESS, MAILS = "bench@example.com", 30


def arrival() -> Iterator[str]:
    with Dovecot.running() as server, scratch() as folder:
        served = Served(folder / "home").start()
        try:
            sent, told = _deliver(server, served)
            runs = sorted(run["ts"] for run in served.query("agent_trigger_runs", limit=MAILS))
        finally:
            served.stop()
    medians = []
    for label, times in (("new mail starts its run", runs), ("a bare client is told", told)):
        late = [after - before for before, after in zip(sent, times, strict=True)]
        medians.append(percentile_ms(late, 50))
        yield f"{label} in {medians[-1]:.0f} ms at p50, {percentile_ms(late, 100):.0f} ms at most"
    yield f"p50, ratio to the bare client: {medians[0] / medians[1]:.2f}"


def _deliver(server: Dovecot, served: Served) -> tuple[list[float], list[float]]:
    spec = {"source": "mail", "event": "new_mail"}
    served.upsert({"rule": served.reminder("{{ subject }}", 0, kind="event", spec=spec)})
    mailbox = {"host": "127.0.0.1", "port": server.tls_port, "ca": server.ca, "password": PASSWORD}
    served.call("PUT", f"/v1/mailboxes/{ADDRESS}", mailbox)
    wait_for(lambda: any(s["name"] and s["available"] for s in served.call("GET", "/v1/sources")["sources"]))
    sender, peer, sent, told = server.client(ADDRESS), server.client(ADDRESS), [], []
    peer.select_folder("INBOX", readonly=True)
    peer.idle()
    for number in range(MAILS):
        sent.append(time.time())
        sender.append("INBOX", f"Subject: {number}\r\n\r\nHello.\r\n")
        while not any(news[1] == b"EXISTS" for news in peer.idle_check(60)):
            pass
        told.append(time.time())
        wait_for(lambda: len(served.query("agent_trigger_runs", limit=MAILS)) == len(sent))
    return sent, told
