import gc
import os

import pytest
from study import Study


def pytest_configure():
    # The workers inherit this. Threads that wait for a busy core spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Each full collection would go through all of torch's objects.
    gc.set_threshold(200_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give the tests that share `built` to one worker, and start with the slow ones."""
    for item in items:
        if "built" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("built"))
    items.sort(key=lambda item: "workflow" not in item.path.parts)


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "a study é")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A study in which `all` has run. Tests must leave it as they found it."""
    study = Study(tmp_path_factory.mktemp("built") / "a study é")
    study.printed = study.run("all")
    return study
