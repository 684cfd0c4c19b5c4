"""Start other programs as runs of their own, and wait for them. One that fails does not end the caller."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from tickwell import limits
from tickwell.features.agent.tools.programs import Try
from tickwell.features.agent.tools.wording import with_grants
from tickwell.records import programs
from tickwell.records.authority import denied, lacking
from tickwell.records.triggers.definition import ProgramSpec
from tickwell.runs import children
from tickwell.runs.deploying import sized_source
from tickwell.runs.effect import NOT_YET, Call, Effect, Input, Write
from tickwell.runs.linking import Linker
from tickwell.runs.run import RunSpec
from tickwell.runs.transitions import Transitions
from tickwell.sandbox.program import Program
from tickwell_spaces import ids, values
from tickwell_spaces.models import Model
from tickwell_spaces.transaction import Transaction
from tickwell_spaces.values import Fields

_SKIPPED: Fields = {"status": "skipped", "value": None, "error": "An earlier action did not succeed."}


class Action(Model):
    program: ProgramSpec
    args: Any = None


class Actions(Input):
    actions: Annotated[list[Action], Field(min_length=1, max_length=limits.actions_max)]
    parallel: bool = False
    grouped: bool = False
    """One approval covers them all. Without it, each asks about its own effects."""

    @property
    def harmless(self) -> bool:
        return not self.grouped


class _Linked(NamedTuple):
    args: Any
    grants: tuple[str, ...]
    program: Program


def effects(transitions: Transitions) -> dict[str, Effect]:
    def act(tx: Transaction, call: Call, request: Actions) -> object:
        def link(action: Action) -> _Linked:
            """It gets no grant that its deployer lacked."""
            withheld = lacking(programs.find(tx, call.spec.space, action.program).grants, call.spec.grants)
            grants = tuple(grant for grant in call.spec.grants if grant not in withheld)
            return _Linked(action.args, grants, linker.named(call.spec.space, action.program, grants))

        linker = Linker(tx)
        wanted = [partial(link, action) for action in request.actions]
        return _advance(tx, transitions, call, wanted, request.parallel) or NOT_YET

    def preview(tx: Transaction, call: Call, request: Actions) -> str:
        names = [programs.find(tx, call.spec.space, action.program).name for action in request.actions]
        calls = [f"{name} with {values.dump(a.args or {})}" for name, a in zip(names, request.actions, strict=True)]
        return "Run " + (", and at the same time " if request.parallel else ", then ").join(calls) + "."

    def attempt(tx: Transaction, call: Call, request: Try) -> object:
        call.caller.require(grants := tuple(sorted(set(request.grants or ()))), "This run")
        program = Linker(tx).loose(call.spec.space, sized_source("try.star", request.source), grants)
        return (_advance(tx, transitions, call, [lambda: _Linked(request.args, grants, program)], False) or [NOT_YET])[
            0
        ]

    def preview_attempt(_: Transaction, __: Call, request: Try) -> str:
        given = f"Args: {values.dump(request.args or {})}\nSource:\n{request.source}"
        return f"Run a program once{with_grants(request.grants)}, asking nobody before it acts.\n{given}"

    return {
        "run.actions": Write(Actions, act, preview=preview),
        "tool.try": Write(Try, attempt, preview=preview_attempt),
    }


def _advance(
    tx: Transaction, transitions: Transitions, call: Call, wanted: Sequence[Callable[[], _Linked]], parallel: bool
) -> list[object] | None:
    """Start what may start now. Gives the outcomes, once no more are to come."""
    if call.spec.parent:
        raise denied("A run that another run started cannot start further ones.")
    parent, key, ended = call.caller.run or "", call.new_id("actions"), list[Fields | None]()
    known = children.outcomes(tx.sql, parent)
    if not known:  # None starts unless all could.
        for link in wanted[1:]:
            link()
    for number, link in enumerate(wanted):
        spec = _order(call, key[:8] + ids.derive(key, number))
        if (child := spec.run_id(transitions.device)) in known:
            ended.append(known[child])
        elif parallel or all(outcome and outcome["status"] == "ok" for outcome in ended):
            args, grants, program = link()
            spec = spec._replace(program=program.entry, args=values.dump({} if args is None else args), grants=grants)
            children.add(tx.sql, parent, transitions.queue(tx, spec, 0, program).id)
            ended.append(None)
        else:
            ended.append(_SKIPPED)
    if None in ended:
        return None
    children.dismiss(tx.sql, parent)
    return list(ended)


def _order(call: Call, key: str) -> RunSpec:
    """All but what it runs, which is enough to tell its id."""
    parent, caller = call.spec, call.caller
    return parent._replace(
        key=key,
        globals="{}",
        autonomy=caller.autonomy,
        occurrence=None,
        is_work=False,
        needs_lease=False,
        given="",
        on_behalf=caller.trigger,
        parent=caller.run,
    )
