import numpy as np
import pytest
from PIL import ExifTags, Image

from advsimple.data.image_file import open_image
from advsimple.errors import InputError


@pytest.mark.parametrize(
    ("mode", "stored", "suffix", "shown"),
    [
        ("L", 7, "png", 7),
        ("1", 1, "png", 255),
        ("I;16", 100 * 257, "png", 100),
        ("F", 0.2, "tiff", 51),
        ("LA", (0, 0), "png", 255),
        ("RGBA", (255, 0, 0, 51), "png", (255, 204, 204)),
        ("P", (1, 2, 3), "png", (1, 2, 3)),
        ("CMYK", (0, 255, 255, 0), "jpg", (255, 0, 0)),
    ],
)
def test_every_mode_becomes_8_bit_grey_or_rgb(tmp_path, mode, stored, suffix, shown):
    Image.new(mode, (8, 8), stored).save(tmp_path / f"image.{suffix}")
    assert open_image(tmp_path / f"image.{suffix}").getpixel((0, 0)) == shown


def test_exif_rotation_is_applied(tmp_path):
    pixels = np.zeros((16, 32), dtype=np.uint8)
    pixels[:8, :8] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be turned clockwise.
    Image.fromarray(pixels).save(tmp_path / "phone.jpg", exif=exif)
    upright = np.asarray(open_image(tmp_path / "phone.jpg"))
    np.testing.assert_array_equal(upright > 127, np.rot90(pixels, -1) > 127)


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("kept", [0, 1000])
def test_a_truncated_image_is_named(tmp_path, suffix, kept):
    path = tmp_path / f"image.{suffix}"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=f"image.{suffix} is damaged.*Replace it"):
        open_image(path)
