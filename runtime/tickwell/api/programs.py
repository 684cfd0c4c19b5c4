"""The routes for programs."""

from fastapi import APIRouter

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.records import datasets, programs
from tickwell.runs import deploying
from tickwell_spaces import catalog
from tickwell_spaces.models import Model
from tickwell_spaces.query import Query

router = APIRouter(prefix="/v1/spaces/{space}/programs", route_class=TokenRoute, tags=["runs"])


class Names(Model):
    deployed: list[str]
    shipped: list[str]


class Deployment(Model):
    source: str


class Deployed(Model):
    name: str


class Program(Deployed, Deployment):
    pass


@router.get("")
async def list_programs(device: TheDevice, space: str) -> Names:
    await device.store.read(lambda snapshot: catalog.require_space(snapshot, space))
    page = await device.store.query(datasets.on_anchor(space, datasets.PROGRAMS), Query(projection={"id": 1}))
    return Names(deployed=[hit.id for hit in page.hits], shipped=sorted(programs.shipped()))


@router.get("/{program:path}")
async def read_program(device: TheDevice, space: str, program: str) -> Program:
    """As a run would find it."""
    await device.store.read(lambda snapshot: catalog.require_space(snapshot, space))
    found = await device.store.read(lambda snapshot: programs.find(snapshot, space, program))
    return Program(name=found.name, source=found.source)


@router.put("/{program:path}")
async def deploy(device: TheDevice, caller: TheCaller, space: str, program: str, body: Deployment) -> Deployed:
    """The program is live on its next use. A library needs no `main`."""
    return Deployed(name=await deploying.deploy(device.engine.context, caller, space, program, body.source))
