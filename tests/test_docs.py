import re
from pathlib import Path

import pytest

from tablefeed.pipeline.file import read_pipeline
from tablefeed.pipeline.model import Column, Destination, Pipeline, Read, Source

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
WHOLE_PIPELINES = [
    pytest.param(block, id=page.name)
    for page in PAGES
    for block in re.findall(r"```yaml\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    if re.search("^sources:", block, re.M) and re.search("^destinations:", block, re.M)
]


@pytest.mark.parametrize("text", WHOLE_PIPELINES)
def test_the_docs_pipelines_are_valid(text, tmp_path):
    for transform in re.findall(r"^transform: (.*\.py)", text, re.M):
        (tmp_path / transform).touch()
    (tmp_path / "example.yaml").write_text(text, encoding="utf-8")
    assert read_pipeline(tmp_path / "example.yaml").destinations


@pytest.mark.parametrize(
    ("section", "page"),
    [
        *((section, "pipeline.md") for section in (Pipeline, Source, Column, Destination)),
        (Read, "reading.md"),
    ],
)
def test_every_key_is_in_the_reference(section, page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    keys = [field.alias or name for name, field in section.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in readme] == []
