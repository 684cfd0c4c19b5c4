"""An account whose devices are processes that can reach only a NATS cluster on loopback."""

from contextlib import ExitStack, closing, contextmanager

from tests.spaces.sync.proxy import Proxy
from tests.support.nats import Cluster
from tests.support.served import Served, said
from tests.support.waiting import wait_for


@contextmanager
def account(folder, devices, nodes, cables=True):
    """With `cables`, each device has a `cable` that can be cut."""

    def in_step(device):
        listing = device.call("GET", "/v1/devices")
        return sum(peer["connected"] for peer in listing["devices"]) == devices and not listing["relay"]["unsent"]

    with Cluster(folder, nodes) as cluster, closing(Proxy()) as dead_end, ExitStack() as stack:
        made = []
        for number in range(devices):
            cable = cluster.cable() if cables else cluster
            relay = ("--relay", ",".join(cable.urls))
            direct = ("--sync-listen", "127.0.0.1:0", "--sync-advertise", dead_end.address)
            device = Served(folder / f"home{number}", *relay, *direct)
            stack.callback(device.kill)
            if made:
                said(device, "join", made[0].call("POST", "/v1/devices/invite")["invite"], *relay)
            device.cable = cable
            made.append(device.start())
        wait_for(lambda: all(map(in_step, made)))
        yield cluster, made
