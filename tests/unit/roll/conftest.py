import pytest

from rig.model.runs import worlds


@pytest.fixture
def new_world(tmp_path):
    with worlds(tmp_path) as make:
        yield make


@pytest.fixture(params=["slurm", "kubernetes"])
def world(request, new_world):
    return new_world(request.param)


@pytest.fixture
def slurm(new_world):
    return new_world("slurm")
