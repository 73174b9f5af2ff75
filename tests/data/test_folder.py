import pytest
from PIL import Image

from advsimple.data.prepare import prepare_dataset
from advsimple.errors import InputError


def write_classes(folder, shades, count=10):
    for name, shade in shades.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            Image.new("L", (5, 4), shade).save(folder / name / f"{index}.PNG")


def test_subfolders_are_classes_and_clutter_is_ignored(tmp_path):
    write_classes(tmp_path, {"café au lait": 10, "train": 200, ".cache": 0})
    (tmp_path / "notes").mkdir()
    for name in ("README.txt", "train/Thumbs.db", "train/._0.png", "notes/todo.txt"):
        (tmp_path / name).write_text("not an image")

    dataset = prepare_dataset("folder", path=tmp_path)

    assert dataset.class_names == ("café au lait", "train")
    assert dataset.train.pixels.shape == (16, 1, 4, 5)
    assert dataset.train.pixels[:, 0, 0, 0].tolist() == (10 + 190 * dataset.train.classes).tolist()


def test_a_given_split_is_kept_and_one_colour_image_makes_all_colour(tmp_path):
    write_classes(tmp_path / "train", {"2": 10, "10": 200})
    write_classes(tmp_path / "test", {"2": 20, "10": 210}, count=1)
    Image.new("RGB", (5, 4), (1, 2, 3)).save(tmp_path / "test/10/0.PNG")

    dataset = prepare_dataset("folder", path=tmp_path)

    assert dataset.class_names == ("2", "10")
    assert dataset.train.pixels.shape == (20, 3, 4, 5)
    by_class = dataset.test[dataset.test.classes.argsort()]
    assert by_class.pixels[:, :, 0, 0].tolist() == [[20, 20, 20], [1, 2, 3]]


def test_mixed_sizes_name_the_odd_file(tmp_path):
    write_classes(tmp_path, {"a": 0, "b": 9})
    Image.new("L", (4, 4)).save(tmp_path / "b/odd.jpg")
    with pytest.raises(InputError, match=r"odd\.jpg is 4x4, but .* is 5x4"):
        prepare_dataset("folder", path=tmp_path)


def test_the_size_is_judged_before_the_images_are_read(tmp_path):
    write_classes(tmp_path, {"a": 0, "b": 9})
    (tmp_path / "a/1.PNG").write_text("damaged")
    with pytest.raises(InputError, match="raise memory_gb"):
        prepare_dataset("folder", path=tmp_path, memory_gb=1e-6)


def test_a_folder_without_classes_is_refused(tmp_path):
    write_classes(tmp_path, {"a": 0})
    with pytest.raises(InputError, match="one subfolder of images for each class"):
        prepare_dataset("folder", path=tmp_path / "a")
    with pytest.raises(InputError, match="does not exist"):
        prepare_dataset("folder", path=tmp_path / "b")
