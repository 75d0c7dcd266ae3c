import uuid

import mock_stores
import pytest


def served(make):
    @pytest.fixture(scope="module", name=make.__name__)
    def fixture():
        with make() as store:
            yield store

    return fixture


s3, gcs, plain = map(served, [mock_stores.s3, mock_stores.gcs, mock_stores.plain])


@pytest.fixture(params=["s3", "gcs", "plain"])
def store(request):
    store = request.getfixturevalue(request.param)
    yield store
    store.on_change, store.is_refusing = None, False
    getattr(store, "objects", {}).clear()


@pytest.fixture
def root(store):
    """A folder that is not there yet."""
    return f"{store.scheme}://{mock_stores.BUCKET}/{uuid.uuid4().hex}"
