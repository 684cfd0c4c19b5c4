"""The routes for secrets. A value goes in, and never comes out."""

from fastapi import APIRouter

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.features.http import secrets
from tickwell_spaces.models import Reply
from tickwell_spaces.transaction import Transaction

router = APIRouter(prefix="/v1/secrets", route_class=TokenRoute, tags=["secrets"])


class Binding(Reply):
    name: str
    hosts: list[str]
    header: str
    prefix: str


class Bindings(Reply):
    secrets: list[Binding]


@router.get("")
async def list_secrets(device: TheDevice) -> Bindings:
    known = await device.store.read(secrets.load)
    return Bindings(secrets=[_binding(name, secret) for name, secret in known.items()])


@router.put("/{name:path}")
async def set_secret(device: TheDevice, caller: TheCaller, name: secrets.Name, body: secrets.Secret) -> Binding:
    """Replaces the whole secret, so its hosts cannot be changed by someone who lacks its value."""

    def work(tx: Transaction) -> None:
        secrets.put(tx, name, body)
        device.writer.audit(tx, caller, None, "secret.set", [name], {"hosts": ", ".join(body.hosts)})

    await device.store.write(work)
    return _binding(name, body)


@router.delete("/{name:path}", status_code=204)
async def remove_secret(device: TheDevice, caller: TheCaller, name: secrets.Name) -> None:
    def work(tx: Transaction) -> None:
        secrets.remove(tx, name)
        device.writer.audit(tx, caller, None, "secret.remove", [name])

    await device.store.write(work)


def _binding(name: str, secret: secrets.Secret) -> Binding:
    return Binding(name=name, hosts=secret.hosts, header=secret.header, prefix=secret.effective_prefix)
