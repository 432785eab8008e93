"""The manual says what the code does. Its examples run as doctests."""

import inspect
import re
from pathlib import Path

import pytest

from lanewise import _solvers
from processes import run_python
from table import ROWS

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def section(function, title):
    found = re.search(rf"^{title}:\n((?:    .*\n)+)", inspect.getdoc(function), re.MULTILINE)
    assert found, f"the docstring of {function.__name__} has no section {title}"
    return " ".join(found[1].split())


def test_the_reference_is_up_to_date(tmp_path):
    run_python("scripts/write_reference.py", fresh := tmp_path / "reference.md")
    assert (ROOT / "docs/reference.md").read_text() == fresh.read_text(), "run `make reference`"


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_a_docstring_gives_the_failure_rule_and_whether_there_is_a_derivative(row):
    assert section(row.function, "Failure")
    claims_none = section(row.function, "Derivative").startswith("None")
    assert claims_none != bool(row.declaration.has_derivative and row.declaration.cotangents)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
@pytest.mark.parametrize("sizes", [{"m": 5, "n": 3}, {"m": 3, "n": 5}], ids=["tall", "wide"])
def test_a_docstring_gives_the_true_shapes(row, sizes):
    sample = row.sample(batches=((7,), (7,)), k=2, **sizes)
    takes, gives = (
        re.findall(r"(\w*) ?\(\.\.\.((?:, (?:min\(m, n\)|\w))*)\)", side)
        for side in section(row.function, "Shapes").split("->")
    )
    lengths = {}
    for name, axes in takes:
        if name in sample.operands and "min" not in axes:
            core = sample.operands[name].shape[1:]
            for letter, length in zip(axes.split(", ")[1:], core, strict=True):
                assert lengths.setdefault(letter, length) == length
    promised = [eval(f"[7{axes}]", lengths) for _, axes in gives]
    assert [[*result.shape] for result in sample.run()] == promised


def test_the_readmes_table_has_every_operation():
    table = (ROOT / "README.md").read_text().partition("| operations |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {row.name for row in ROWS} | {
        "fuse",
        *_solvers.__all__,
    }


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"(?:\]\(|\]: )(?!https:)([^#)\s]*)#?([^)\s]*)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
