"""Link a file's `use()` specs in the command's own process."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from tickwell import limits
from tickwell.cli import files
from tickwell.cli.client import Client
from tickwell.records import datasets, programs
from tickwell.records.triggers.definition import PROGRAM_SPEC
from tickwell.sandbox.program import SHIPPED, Program, Source
from tickwell_spaces.errors import NotFound, TooLarge, excerpt


class LocalModules:
    """A spec is sought beside the file, then in a trace's modules, on a running device, and in what is shipped."""

    def __init__(self, file: str, traced: Mapping[str, str], client: Client | None) -> None:
        self._folder, self._traced, self._client = Path(file).parent, traced, client
        entry = Source("script.star" if file == "-" else file, files.read_source(file))
        self.program = Program(entry.name, {entry.name: entry})
        self.link((entry.name, spec) for spec in entry.literal_uses)

    def link(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Add these (module, spec) pairs to the program, and whatever they use in turn."""
        sources, uses = dict(self.program.sources), {owner: dict(specs) for owner, specs in self.program.uses.items()}
        queue = list(wanted)
        for owner, spec in queue:
            if sum(map(len, uses.values())) >= limits.uses_per_run_max:
                raise TooLarge("run.too_many_modules", f"A run may link {limits.uses_per_run_max} use() specs.")
            try:
                source = self._find(spec.strip().lower(), only_shipped=owner.startswith(SHIPPED))
            except NotFound as refusal:
                uses.setdefault(owner, {})[spec] = (False, refusal.message)
                continue
            uses.setdefault(owner, {})[spec] = (True, source.name)
            if source.name not in sources:
                sources[source.name] = source
                queue += [(source.name, used) for used in source.literal_uses]
        self.program = Program(self.program.entry, sources, uses)

    def _find(self, spec: str, only_shipped: bool) -> Source:
        if not PROGRAM_SPEC.fullmatch(spec):
            raise NotFound("program.not_found", f"{excerpt(spec)} does not name a program. Write name@v1.")
        only_shipped, shipped = only_shipped or spec.startswith(SHIPPED), SHIPPED + spec.removeprefix(SHIPPED)
        if not only_shipped and (beside := self._folder / f"{spec}.star").is_file():
            return Source(spec, files.read_source(str(beside)))
        for name in [shipped] if only_shipped else [spec, shipped]:
            if name in self._traced:
                return Source(name, self._traced[name])
        if self._client and not only_shipped:
            for record in self._client.query(datasets.PROGRAMS, filter={"id": spec})["records"]:
                return Source(spec, record["source"])
        if found := programs.shipped().get(shipped):
            return Source(shipped, found.source)
        if only_shipped:
            advice = f"Shipped: {', '.join(sorted(programs.shipped()))}."
        else:
            advice = f"Put {spec}.star beside the file, or {'deploy it' if self._client else 'start its device'}."
        raise NotFound("program.not_found", f"There is no program {spec}. {advice}")
