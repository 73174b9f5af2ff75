from study import examples_of


def test_the_tutorial_draws_a_certified_curve_close_below_the_attacked_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    examples, names = examples_of("tutorial.md"), {}
    for name in ("fit.py", "certify.py", "attack.py", "plot.py"):
        exec(examples[name], names)
    assert (tmp_path / "curve.png").stat().st_size
    table = names["table"].query("correct")
    assert len(table) == names["correct"].sum()
    assert (table["certified"] <= table["distance"]).all()
    assert (table["certified"] / table["distance"]).median() > 0.7
    assert 0 < names["certified"] <= names["result"].robust_accuracy
