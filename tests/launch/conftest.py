import pytest
from launching import Launch


@pytest.fixture
def launch(tmp_path):
    """Starts `headrace launch` in `tmp_path`. Afterwards, none of its processes may be left."""
    made = []
    yield lambda *args, **options: made.append(Launch(tmp_path, *args, **options)) or made[-1]
    for each in made:
        each.close()
