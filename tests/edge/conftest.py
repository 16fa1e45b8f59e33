import pytest

from edge.store.database import open_state


@pytest.fixture
def database(tmp_path):
    with open_state(tmp_path / "state") as connection:
        yield connection
