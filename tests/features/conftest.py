import pytest

from fechner.vision.scenes import scenes


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The folder of cached activations, which is temporary in every test."""
    monkeypatch.setenv("FECHNER_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("FECHNER_CACHE_GB", raising=False)
    return tmp_path / "cache" / "activations"


@pytest.fixture(scope="session")
def stimuli():
    return scenes(12, size=64)


@pytest.fixture
def folder(stimuli, tmp_path):
    """The stimuli as PNG files, with their table."""
    return stimuli.save(tmp_path / "images")
