"""What an export leaves out."""

from tickwell.admin.backup import export
from tickwell.records import datasets


async def test_a_dataset_of_secrets_is_withheld(rig):
    for name in ("secrets", "agent_secrets", "notes"):
        dataset = datasets.on_anchor(rig.space, name)
        await rig.device.store.write(lambda tx, dataset=dataset: tx.set(dataset, "a", {"value": f"in {dataset.name}"}))
    text = "".join([piece async for piece in export.lines(rig.device.store, rig.clock.wall)])
    assert "in notes" in text and "secrets" not in text
