"""The manual's tables are the code's."""

import re
from pathlib import Path

from tickwell import limits
from tickwell.runs.states import STATES

ROOT = Path(__file__).parents[1]
UNITS = {"KiB": limits.KIB, "MiB": limits.MIB}


def rows(page):
    """The cells of each table row that starts with a name in backticks."""
    lines = (ROOT / "docs" / page).read_text(encoding="utf-8").splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("| `")]


def test_the_table_of_limits_is_the_module():
    def number(text):
        digits, _, unit = text.replace(",", "").partition(" ")
        return float(digits) * UNITS.get(unit, 1)

    documented = {name.strip("`"): number(value) for name, value, _ in rows("limits.md")}
    assert documented == {name: value for name, value in vars(limits).items() if name.islower() and name[0] != "_"}


def test_the_table_of_run_states_is_the_module():
    documented = [row for row in rows("runs.md") if len(row) == 3]
    expected = [[f"`{s}`", state.meaning, ", ".join(f"`{to}`" for to in state.leads_to)] for s, state in STATES.items()]
    assert documented == expected


def test_links_between_pages_lead_somewhere_and_the_readme_lists_every_page():
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in pages if f"docs/{page.name}" not in readme] == []
