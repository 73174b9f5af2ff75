from fnmatch import fnmatch

import pytest

from advsimple.errors import InputError
from advsimple.models import hub


def mock_hub(monkeypatch, cache, files):
    """Replace the Hub by one repository of `files`. Return the list of what is downloaded."""
    downloaded = []

    def snapshot_download(name, allow_patterns, local_files_only=False):
        if local_files_only:
            if not downloaded:
                raise FileNotFoundError(name)
            return str(cache)
        if not files:
            raise ConnectionError("403 Forbidden\nand a long explanation")
        patterns = [allow_patterns] if isinstance(allow_patterns, str) else allow_patterns
        for file in files:
            if any(fnmatch(file, pattern) for pattern in patterns):
                (cache / file).touch()
                downloaded.append(file)
        return str(cache)

    monkeypatch.setattr(hub, "snapshot_download", snapshot_download)
    return downloaded


@pytest.mark.parametrize(
    "weights", [["model.safetensors", "pytorch_model.bin"], ["pytorch_model.bin"]]
)
def test_one_copy_of_the_weights_is_downloaded_once(monkeypatch, tmp_path, weights):
    downloaded = mock_hub(monkeypatch, tmp_path, ["config.json", "tf_model.h5", *weights])
    for find in (hub.fetch_weights, hub.fetch_weights, hub.find_weights):
        assert find("owner/model") == tmp_path / weights[0]
    assert downloaded == ["config.json", weights[0]]


def test_finding_never_downloads(monkeypatch, tmp_path):
    downloaded = mock_hub(monkeypatch, tmp_path, ["model.safetensors"])
    with pytest.raises(InputError, match="hf download owner/model"):
        hub.find_weights("owner/model")
    assert not downloaded


def test_a_failed_download_names_the_model_and_the_remedy(monkeypatch, tmp_path):
    mock_hub(monkeypatch, tmp_path, [])
    with pytest.raises(InputError, match=r"owner/model .*\(403 Forbidden\).*--local-dir"):
        hub.fetch_weights("owner/model")


def test_a_folder_needs_no_hub(monkeypatch, tmp_path):
    mock_hub(monkeypatch, tmp_path, [])
    (tmp_path / "model.safetensors").touch()
    assert hub.fetch_weights(str(tmp_path)) == tmp_path / "model.safetensors"
