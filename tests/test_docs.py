"""The manual's links lead somewhere."""

import re

import pytest
from study import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "figures/reference/README.md"]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors(page):
    """Return the anchor that GitHub makes of each heading."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    dead = []
    for address in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        file, _, anchor = address.partition("#")
        target = page.parent / (file or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            dead.append(address)
    assert dead == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(\S+\.md)\)", prose(ROOT / "README.md"))
    assert listed[0] == "tutorial.md"
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_code_names_only_pages_that_exist():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.html"), *ROOT.glob("workflow/*/*.smk")]
    named = {
        name for file in files for name in re.findall(r"docs/\S+\.md", file.read_text("utf-8"))
    }
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
