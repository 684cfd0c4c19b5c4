"""An asyncio application with a device inside: it charges for an order once, however often it is asked."""

import asyncio
import tempfile

from tickwell import embed

CHECKOUT = """
def parse_intent(payload):
    return {"order": payload["order"], "cents": payload["cents"]}

def acquire(intent, ctx):
    return effect("shop.charge", intent)

def commit(outcome, tx):
    tx.append("charged", outcome)
    return outcome
"""


class Charge(embed.Input):
    order: str
    cents: int


async def charge(request: Charge, key: str) -> dict[str, str]:
    """After a crash this may be called again with the same key, so a real one hands the key to its bank."""
    print(f"Charging {request.cents} cents for {request.order}.")
    return {"receipt": f"receipt for {request.order}"}


async def main(home: str) -> None:
    effects = [embed.host_effect("shop.charge", Charge, charge)]
    async with embed.open_home(home, effects=effects, programs={"checkout@v1": CHECKOUT}) as device:
        for _ in range(2):
            intent = {"order": "order-7", "cents": 1200}
            work = await device.enqueue("checkout@v1", intent, key="order-7", grants=["effect:shop.charge"])
            print(f"The work is {(await device.result(work)).status}.")
        for fact in await device.query("ledger", {"kind": "charged"}):
            print(f"The ledger has the {fact['data']['receipt']}.")

        await device.remind("in 1 second", "pack order-7")
        async for changes in device.subscribe("chat_messages"):
            if changes.added:
                print(changes.added[0]["text"])
                break


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch))
