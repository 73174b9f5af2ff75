"""The examples of docs/models.md and docs/certificates.md print what the pages say."""

import re

import pytest
from study import examples_of

EXAMPLES = examples_of("models.md") | examples_of("certificates.md")


@pytest.mark.parametrize(
    "name", ["fit.py", "own_kernel.py", "probe.py", "pipeline.py", "search.py", "radii.py"]
)
def test_an_example_prints_what_its_comments_say(name, capsys):
    exec(EXAMPLES[name], {"__name__": "__main__"})
    said = re.findall(r"^print.*  # (.*)$", EXAMPLES[name], re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == said
