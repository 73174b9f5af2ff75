import numpy as np
import pytest
from matplotlib.image import imread
from PIL import Image

from advsimple.errors import InputError
from advsimple.pipeline.config.style import Style
from advsimple.reporting.style import new_figure, plain, save_figure

# matplotlib would fail to parse this as mathtext.
AWKWARD = r"cost_$\nosuchsymbol$"


def draw(paths, note, **style):
    figure, ((axes,),) = new_figure(1, 1, height=1.5)
    axes.plot([0, 1], label=plain(AWKWARD))
    figure.legend(loc="outside lower center")
    save_figure(figure, paths, note, Style(**style))
    return figure


def test_files_are_reproducible_and_fonts_are_truetype(tmp_path):
    for name in "ab":
        draw([tmp_path / f"{name}.pdf", tmp_path / f"{name}.png"], AWKWARD)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files["a.pdf"] == files["b.pdf"]
    assert files["a.png"] == files["b.png"]
    assert b"/FontFile2" in files["a.pdf"]
    assert b"/CreationDate" not in files["a.pdf"]


def test_the_note_is_in_the_metadata_and_not_in_the_picture(tmp_path):
    draw([tmp_path / "short.png"], "Short.")
    draw([tmp_path / "long.png", tmp_path / "long.pdf"], "Many words. " * 60)
    assert np.array_equal(imread(tmp_path / "short.png"), imread(tmp_path / "long.png"))
    with Image.open(tmp_path / "short.png") as image:
        assert image.info["Description"] == "Short."
    assert b"Many words. Many" in (tmp_path / "long.pdf").read_bytes()


def test_width_font_and_size_are_settings(tmp_path):
    paths = [tmp_path / "figure.png", tmp_path / "figure.pdf"]
    figure = draw(paths, "", width=3.25, font="STIXGeneral", font_size=12)
    assert imread(paths[0]).shape[1] == pytest.approx(3.25 * 200, rel=0.01)
    assert b"STIXGeneral" in paths[1].read_bytes()
    assert b"DejaVu" not in paths[1].read_bytes()
    assert {label.get_fontsize() for label in figure.axes[0].get_xticklabels()} == {10.5}
    with pytest.raises(InputError, match="no font named 'Nonesuch'"):
        draw(paths, "", font="Nonesuch")


def test_an_unknown_format_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match=r"figure\.gif"):
        draw([tmp_path / "figure.png", tmp_path / "figure.gif"], "")
    assert not list(tmp_path.iterdir())
