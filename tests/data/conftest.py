import pytest

from simulator.data.config import DataConfig
from simulator.data.loading import load_dataset


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes exactly as given, and returns the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


@pytest.fixture
def load(write):
    def read(content, **keys):
        return load_dataset(DataConfig(source=write(content), **keys), seed=0)

    return read
