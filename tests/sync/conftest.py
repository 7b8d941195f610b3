import pytest

from tests.sync.nodes import Node


@pytest.fixture
def here(remote, tmp_path):
    return Node.clone(remote, tmp_path / "here")


@pytest.fixture
def there(remote, tmp_path):
    return Node.clone(remote, tmp_path / "there")
