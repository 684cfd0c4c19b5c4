"""A keyring backend that keeps its entries in the folder $PRIVATE_KEYRING."""

import os
from pathlib import Path

from keyring.backend import KeyringBackend


def entries():
    (folder := Path(os.environ["PRIVATE_KEYRING"])).mkdir(exist_ok=True)
    return list(folder.iterdir())


class InFolder(KeyringBackend):
    priority = 1

    def get_password(self, service, username):
        return path.read_text() if (path := self._path(service, username)) in entries() else None

    def set_password(self, service, username, password):
        entries()
        self._path(service, username).write_text(password)

    def delete_password(self, service, username):
        self._path(service, username).unlink()

    def _path(self, service, username):
        return Path(os.environ["PRIVATE_KEYRING"], f"{service}.{username}")
