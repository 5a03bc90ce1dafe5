import pytest
from photos import write_network


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A tiny network in a folder, so that a whole fit needs no download."""
    return write_network(tmp_path_factory.mktemp("network"))


@pytest.fixture
def small(backbone):
    """The arguments that give it to the command."""
    return ["-p", "backbone", backbone]
