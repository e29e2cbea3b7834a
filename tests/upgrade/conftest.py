from tests.load.conftest import as_role

__all__ = ["as_role"]
