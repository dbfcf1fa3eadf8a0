import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """`real_data("ml-100k")` is that set's folder; the test is skipped where there is none."""

    def find(name):
        root = os.environ.get("ARWSIM_DATA")
        if not root or not (Path(root) / name).is_dir():
            pytest.skip(f"needs the data set {name} under $ARWSIM_DATA")
        return Path(root) / name

    return find
