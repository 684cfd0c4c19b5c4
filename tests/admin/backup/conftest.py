from tests.keys.conftest import private_environment, terminal  # noqa: F401
