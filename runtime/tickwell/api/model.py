"""The routes for the account's language model. Its key goes in, and never comes out."""

from fastapi import APIRouter

from tickwell.api.access import TheCaller, TheDevice, TokenRoute
from tickwell.features.llm import model
from tickwell.features.llm.model import SettingInput
from tickwell_spaces.models import Reply
from tickwell_spaces.transaction import Transaction

router = APIRouter(prefix="/v1/model", route_class=TokenRoute, tags=["model"])


class NewModel(SettingInput):
    pass


class ModelSetting(Reply):
    provider: model.Provider
    name: str
    url: str
    has_key: bool


class ModelInUse(Reply):
    model: ModelSetting | None


@router.get("")
async def show_model(device: TheDevice) -> ModelInUse:
    return _shown(await device.store.read(model.load))


@router.put("")
async def set_model(device: TheDevice, caller: TheCaller, body: NewModel) -> ModelInUse:
    """Replaces the whole setting, so a key cannot be pointed at another URL by someone who lacks it."""
    setting = body.setting()

    def work(tx: Transaction) -> None:
        model.store(tx, setting)
        device.writer.audit(
            tx, caller, None, "model.set", [setting.name], {"provider": setting.provider, "url": setting.base_url}
        )

    await device.store.write(work)
    return _shown(setting)


@router.delete("", status_code=204)
async def unset_model(device: TheDevice, caller: TheCaller) -> None:
    def work(tx: Transaction) -> None:
        if setting := model.clear(tx):
            device.writer.audit(tx, caller, None, "model.unset", [setting.name])

    await device.store.write(work)


def _shown(setting: model.Setting | None) -> ModelInUse:
    if not setting:
        return ModelInUse(model=None)
    shown = ModelSetting(provider=setting.provider, name=setting.name, url=setting.base_url, has_key=bool(setting.key))
    return ModelInUse(model=shown)
