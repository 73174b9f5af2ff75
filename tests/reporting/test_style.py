import numpy as np
import pytest
from matplotlib.image import imread

from advsimple.errors import InputError
from advsimple.reporting.style import new_figure, plain, save_figure

# matplotlib would fail to parse this as mathtext.
AWKWARD = r"cost_$\nosuchsymbol$"


def draw(paths, note):
    figure, ((axes,),) = new_figure(1, 1, height=1.5)
    axes.plot([0, 1], label=plain(AWKWARD))
    figure.legend(loc="outside lower center")
    save_figure(figure, paths, note)


def test_files_are_reproducible_and_fonts_are_truetype(tmp_path):
    for name in "ab":
        draw([tmp_path / f"{name}.pdf", tmp_path / f"{name}.png"], AWKWARD)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files["a.pdf"] == files["b.pdf"]
    assert files["a.png"] == files["b.png"]
    assert b"/FontFile2" in files["a.pdf"]
    assert b"/CreationDate" not in files["a.pdf"]


def test_a_long_note_hangs_below_the_figure_and_within_the_page(tmp_path):
    draw([tmp_path / "short.png"], "Short.")
    draw([tmp_path / "long.png"], "WIDE WORDS " * 60)
    short, long = (imread(tmp_path / f"{name}.png")[..., 0] for name in ("short", "long"))
    figure_rows = 300

    assert len(long) > len(short)
    # The page's height is rounded to whole pixels, which shifts the antialiasing a little.
    assert np.sum(1 - long[:figure_rows]) == pytest.approx(
        np.sum(1 - short[:figure_rows]), rel=0.02
    )
    assert np.all(long[figure_rows:, [0, -1]] == 1)


def test_an_unknown_format_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(InputError, match=r"figure\.gif"):
        draw([tmp_path / "figure.png", tmp_path / "figure.gif"], "")
    assert not list(tmp_path.iterdir())
