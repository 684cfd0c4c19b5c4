"""A name that a release has made public stays. New ones need no change here."""

from pathlib import Path

import pytest

from tests.releases import names


@pytest.mark.filterwarnings("ignore::pydantic.warnings.UnsupportedFieldAttributeWarning")  # As the API does.
async def test_no_public_name_has_gone(tmp_path):
    lists = Path(__file__).parent.glob("*/names.txt")
    promised = {name for file in lists for name in file.read_text(encoding="utf-8").splitlines()}
    assert promised and sorted(promised - set(await names.public(tmp_path))) == []
