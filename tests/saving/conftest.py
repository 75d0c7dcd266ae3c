import zipfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def from_tensorflow(tmp_path_factory):
    """What TensorFlow 1.15.5 wrote from models.py, in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("saved") / "é [1]"
    with zipfile.ZipFile(Path(__file__).with_name("from_tensorflow.zip")) as archive:
        archive.extractall(folder)
    return folder
