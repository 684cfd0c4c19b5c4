import pytest

from tests.sandbox.host import Host

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def lint(pool, text, **options):
    host = Host(text, names={"space": "s"}, **options)
    findings = await pool.lint(host)
    assert host.performed == []
    return findings


async def test_a_sound_script_has_no_findings_and_is_not_executed(pool):
    assert await lint(pool, '# use("gone@v1")\nc = use("any@v1")\nfail(c, now(), args, space)') == []


async def test_every_undefined_name_is_found_with_its_hint(pool):
    found = await lint(pool, "def main(args):\n    a = re.search(args)\n    return [a, null]\n")
    assert [(each.line, each.severity) for each in found] == [(2, "error"), (3, "error")]
    assert "re@v1" in found[0].hint
    assert "`None`" in found[1].hint


async def test_a_syntax_error_is_found_with_its_hint(pool):
    [found] = await lint(pool, "x = 1\nwhile x:\n    pass\n")
    assert (found.line, found.severity) == (2, "error")
    assert "no `while`" in found.hint


async def test_a_missing_or_broken_library_is_found_at_its_use(pool):
    text = 'def main(args):\n    use("no such")\n    return use("bad@v1")\n'
    missing, broken = await lint(pool, text, libraries={"bad@v1": "x = 1\ny = 1 // 0\n"})
    assert (missing.line, missing.message) == (2, "there is no program no such")
    assert broken.line == 3
    assert "bad@v1:2" in broken.message


async def test_a_name_that_a_trigger_would_not_give_main_is_a_warning(pool):
    [found] = await lint(pool, "def main(args):\n    return space\n")
    assert (found.line, found.severity) == (2, "warning")


async def test_the_interpreters_own_lint_gives_warnings(pool):
    found = await lint(pool, 'def main(args):\n    return {"a": 1, "a": 2}\n')
    assert [(each.line, each.severity, "Duplicate" in each.message) for each in found] == [(2, "warning", True)]


async def test_a_source_that_kills_its_worker_is_a_finding(pool):
    [found] = await lint(pool, 'use("big@v1")', libraries={"big@v1": 'x = "a" * 2000000000'})
    assert found.severity == "error"
    assert "out of memory" in found.message
