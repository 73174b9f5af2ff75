import pickle
import struct

import numpy as np
import pytest
from torchvision.datasets import CIFAR10
from torchvision.datasets.utils import calculate_md5

from advsimple.data.prepare import prepare_dataset
from advsimple.errors import InputError

TEST_LABELS = np.arange(10_000) // 1000


def write_idx_set(root, title):
    """Write files of the official sizes: blank images but for one pixel."""
    folder = root / title / "raw"
    folder.mkdir(parents=True)
    for split, labels in (("train", np.arange(60_000) % 10), ("t10k", TEST_LABELS)):
        header = struct.pack(">2I", 2049, len(labels))
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(header + bytes(labels.tolist()))
        with (folder / f"{split}-images-idx3-ubyte").open("wb") as file:
            file.write(struct.pack(">4I", 2051, len(labels), 28, 28) + b"\x00\xff")
            file.truncate(16 + 784 * len(labels))
    return folder


def test_an_official_set_keeps_its_test_order_and_its_class_order(tmp_path):
    write_idx_set(tmp_path, "FashionMNIST")
    dataset = prepare_dataset("fashion_mnist", data_dir=tmp_path, positive=["Sandal", 0])
    assert dataset.train.pixels.shape == (60_000, 1, 28, 28)
    assert dataset.test.pixels[0].nonzero().tolist() == [[0, 0, 1]]
    assert dataset.test.classes.tolist() == TEST_LABELS.tolist()
    assert dataset.test.positive == (0, 5)


def test_cifar10_comes_out_channels_first(tmp_path, monkeypatch):
    folder = tmp_path / CIFAR10.base_folder
    folder.mkdir()
    rows = np.random.default_rng(0).integers(256, size=(20, 3072), dtype=np.uint8)
    batch = {"data": rows, "labels": [*range(10)] * 2, "label_names": list("abcdefghij")}
    (folder / "batch").write_bytes(pickle.dumps(batch))
    md5 = calculate_md5(folder / "batch")
    monkeypatch.setattr(CIFAR10, "train_list", [["batch", md5]])
    monkeypatch.setattr(CIFAR10, "test_list", [["batch", md5]])
    monkeypatch.setattr(CIFAR10, "meta", {**CIFAR10.meta, "filename": "batch", "md5": md5})

    dataset = prepare_dataset("cifar10", data_dir=tmp_path)

    np.testing.assert_array_equal(dataset.test.pixels, rows.reshape(20, 3, 32, 32))
    assert dataset.test.signs().tolist() == ([-1] * 5 + [1] * 5) * 2


def test_missing_files_are_named_and_not_downloaded(tmp_path):
    with pytest.raises(InputError, match="data_batch_1 is missing"):
        prepare_dataset("cifar10", data_dir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_other_content_does_not_pass_for_mnist(tmp_path):
    write_idx_set(tmp_path, "MNIST")
    with pytest.raises(InputError, match="train-images-idx3-ubyte is damaged: its checksum"):
        prepare_dataset("mnist", data_dir=tmp_path)


@pytest.mark.parametrize(
    ("size", "cause"), [(500, "idx1-ubyte is damaged: it has 500 bytes"), (10_008, "cannot read")]
)
def test_damage_is_found_where_no_checksum_is_published(tmp_path, size, cause):
    (write_idx_set(tmp_path, "FashionMNIST") / "t10k-labels-idx1-ubyte").write_bytes(bytes(size))
    with pytest.raises(InputError, match=f"{cause}.*Delete it"):
        prepare_dataset("fashion_mnist", data_dir=tmp_path)
