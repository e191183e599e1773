"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from regpipe.config.check import study_from_keys
from regpipe.config.fits import fits_of
from regpipe.data.load import load
from regpipe.tables.assess import assess
from regpipe.tables.conclude import conclude

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LINKING = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "data" / "README.md"]
WITH_REAL_DATA = ("README.md", "first-dataset.md", "examples.md")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@pages_with("python")
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    code = "".join(blocks(page, "python"))
    assert "assert" in code
    exec(code, {})


@pages_with("yaml")
def test_configs_are_valid_and_those_on_real_data_run(page, tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    shutil.copy(ROOT / "data" / "puromycin.csv", tmp_path)
    for block in blocks(page, "yaml"):
        study, problems = study_from_keys(yaml.safe_load(block))
        assert not problems
        for name, spec in study.datasets.items() if page.name in WITH_REAL_DATA else ():
            [measurements] = load(name, spec, tmp_path, study.seed)
            assessments = assess(measurements, spec, study, list(fits_of(spec)))
            fits = conclude(measurements, spec, assessments).tables["fits"]
            assert set(fits["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("place", "table", "rows", "columns", "truth"),
    [
        (0, "contrasts", "parameter == 'ec50'", ["ratio", "ratio_lower", "ratio_upper"], 2.5),
        (1, "inverse", "sample == 'river'", ["estimate", "lower", "upper"], 12),
        (1, "inverse", "sample == 'well'", ["estimate", "lower", "upper"], 3.5),
        (2, "coefficients", "parameter == 'ratio'", ["estimate", "lower", "upper"], 4 / 9),
    ],
)
def test_the_worked_examples_give_the_answers_that_they_print(place, table, rows, columns, truth):
    page = ROOT / "docs" / "examples.md"
    study, _ = study_from_keys(yaml.safe_load(blocks(page, "yaml")[place]))
    [(name, spec)] = study.datasets.items()
    [measurements] = load(name, spec, ROOT, study.seed)
    found = conclude(measurements, spec, assess(measurements, spec, study, list(fits_of(spec))))
    [(value, lower, upper)] = found.tables[table].query(rows)[columns].to_numpy()
    assert lower < truth < upper
    assert re.search(rf"{value:.2f}[^(]*\({lower:.2f} to {upper:.2f}\)", page.read_text())


def test_the_readme_shows_what_the_terminal_prints(tmp_path):
    data = Path(shutil.copy(ROOT / "data" / "puromycin.csv", tmp_path))
    [session] = blocks(ROOT / "README.md", "console")
    head, *commands = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M)
    assert head == ("head -4 puromycin.csv", "".join(data.read_text().splitlines(True)[:4]))
    assert len(commands) == 2
    for command, shown in commands:
        program, *arguments = command.split()
        printed = subprocess.run(
            [Path(sys.executable).with_name(program), *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            check=True,
        ).stdout
        report = str(tmp_path / "reports" / "report.html")
        assert printed.replace(report, "/path/to/study/reports/report.html") == shown


def test_the_changelog_opens_with_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.findall(r"^## (.*)", prose(ROOT / "CHANGELOG.md"), re.M)[0] == version


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", LINKING, ids=[str(page.relative_to(ROOT)) for page in LINKING])
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    readme = prose(ROOT / "README.md")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"]({path})" not in readme] == []
