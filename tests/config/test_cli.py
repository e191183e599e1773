"""The commands that fit nothing."""

from importlib.metadata import version
from pathlib import Path

import pytest

from regpipe.cli import check, main
from regpipe.config.load import load_config

ROWS = "".join(f"{i},{2 * i + i % 3},{'ab'[i % 2]}\n" for i in range(12))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("time,volts,kind\n" + ROWS)


def refusal(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def test_version(capsys):
    assert refusal("--version") == 0
    assert capsys.readouterr().out == f"regpipe {version('regpipe')}\n"


@pytest.mark.parametrize(
    ("contents", "x", "y"),
    [
        ('"a: b","#c, \'d\'",kind\n' + ROWS, "a: b", "#c, 'd'"),
        ("null,温度 [°C],kind\n" + ROWS, "null", "温度 [°C]"),
        ("1 2.5\n2 4.5\n3 6.1\n4 8.2\n", "1", "2"),
        ("level,day\n3,2026-01-01\n4,2026-01-02\n6,2026-01-03\n", "day", "level"),
        ("kind,mass\na,1\nb,2\na,1.5\nb,2.5\n", "kind", "mass"),
    ],
)
def test_init_writes_a_config_that_passes_the_check(capsys, contents, x, y):
    Path("my [1].txt").write_text(contents, encoding="utf-8")
    main(["init", "my [1].txt"])
    (dataset,) = load_config(Path("config.yaml")).study.datasets.values()
    assert (dataset.x, dataset.y) == ((x,), (y,))
    main(["check"])
    assert "ready to run" in capsys.readouterr().out


def test_init_never_overwrites():
    Path("config.yaml").write_text("mine")
    assert "exists already" in refusal("init", "d.csv")
    assert Path("config.yaml").read_text() == "mine"
    assert "Did you mean 'd.csv'?" in refusal("init", "e.csv")


def test_check_lists_the_problems_of_config_and_data_at_once_and_writes_nothing():
    Path("bad.csv").write_text("time,volts,kind\n" + ROWS + "12,high,a\n")
    Path("study.yaml").write_text(
        "sead: 1\n"
        "datasets:\n"
        "  a: {file: d.csv, x: tme, y: volts}\n"
        "  b: {file: absent.csv, x: time, y: volts}\n"
        "  c: {file: bad.csv, x: time, y: volts}\n"
        "  d:\n"
        "    {file: d.csv, x: [time, kind], y: volts, categorical: kind, fits: {\n"
        "      good: {model: linear, fixed: {'kind[b]': 0}},\n"
        "      bad: {model: linear, fixed: {'kind[c]': 0}}}}\n"
        "  e:\n"
        "    {file: d.csv, x: time, y: volts, fits: {\n"
        "      clash: {model: kind*time},\n"
        "      curved: {model: exp(a*time), solver: direct},\n"
        "      lasso: {method: lasso}}}\n"
    )
    first, *problems = refusal("check", "study.yaml").splitlines()
    expected = {1: "'seed'", 3: "'time'", 4: "absent.csv", 5: "high", 9: "kind[c]"}
    expected |= {12: "ambiguous", 13: "linear in its parameters", 14: "Unknown method"}
    assert first == "regpipe: There are 8 problems:"
    for problem, (line, words) in zip(problems, expected.items(), strict=True):
        assert f"study.yaml, line {line}:" in problem and words in problem
    assert not Path("reports").exists()


def test_a_fit_of_the_users_own_may_ask_for_a_proposed_formula(tmp_path):
    (tmp_path / "d.csv").write_text("x,y\n" + "".join(f"{k},{k * k}\n" for k in range(9)))
    config = tmp_path / "config.yaml"
    config.write_text("datasets: {d: {file: d.csv, x: x, y: y, fits: {mine: {model: auto}}}}")
    assert check(config).endswith("d: mine")
