"""The manual's self-contained examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import manifold_scatter as ms

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("datasets/*.md")),
]


@pytest.mark.parametrize("page", ["README.md", "docs/conventions.md", "docs/scattering.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    assert blocks
    if any("ms.viz" in block for block in blocks) and not ms.viz.has_opengl():
        pytest.skip("no OpenGL")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks), {})


def test_links_lead_to_files():
    broken = [
        (page.name, target)
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
        if not (page.parent / target).exists()
    ]
    assert not broken
