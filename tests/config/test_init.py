"""What `regpipe init` guesses, and that it always passes the check."""

from pathlib import Path

import pytest
import yaml

from regpipe.cli import check
from regpipe.cli.starter import write_starter
from regpipe.errors import InputError

DATA = Path(__file__).parents[2] / "data"


@pytest.fixture
def guessed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def guessed(path):
        config = Path("config.yaml")
        config.unlink(missing_ok=True)
        write_starter(path)
        check(config)
        (keys,) = yaml.safe_load(config.read_text(encoding="utf-8"))["datasets"].values()
        return {key: value for key, value in keys.items() if key != "file"}

    return guessed


# In each row, g numbers three groups, t is set, and r and s are read.
CASES = {
    "Subject,Wt,Dose,Time,conc": (
        "{g},7{g}.5,4.{g},{t},{r}", "x: Time, y: conc, group_by: Subject"
    ),
    "Run,conc,density": ("{g},{t},{r}", "x: conc, y: density, group_by: Run"),
    "len,supp,dose": ("{r},kind{g},{t}", "x: dose, y: len, group_by: supp"),
    "id,load,stretch": ("{n},{t},{r}", "x: load, y: stretch"),
    "T,dT,R,R_err": ("{t},0.1,{r},0.2", "x: T, y: R, x_error: dT, y_error: R_err"),
    "dose,mean,SD": ("{t},{r},0.{g}", "x: dose, y: mean, y_error: SD"),
    "t,v,dv": ("{t},{r},-{g}", "x: t, y: v"),
    "dose,rep1,rep2": ("{t},{r},{s}", "x: dose, y: {replicates: [rep1, rep2]}"),
    "t,wt1,wt2,ko1,ko2": (
        "{t},{r},{s},{s},{r}", "x: t, y: {groups: {wt: [wt1, wt2], ko: [ko1, ko2]}}"
    ),
    "Time,Temp,A1,A2,B1,B2": ("{t},30,{r},{s},{s},{r}", "x: Time, y: {groups: A1..B2}"),
    "x1,x2,y": ("{t},{g},{r}", "x: [x1, x2], y: y"),
    "x,y,,x,y": ("{t},{r},,{t},{s}", "x: x, y: y, table: 1"),
    "x,y,sy": ("{t},{r},0", "x: x, y: y"),
}  # fmt: skip


@pytest.mark.parametrize("header", CASES)
def test_roles_follow_from_names_and_structure(guessed, header):
    row, expected = CASES[header]
    rows = [
        row.format(n=n, g=n // 5 + 1, t=2 ** (n % 5), r=3.1 + n * 7 % 11, s=4.2 + n * 5 % 11)
        for n in range(15)
    ]
    Path("d.csv").write_text("\n".join([header, *rows]))
    assert guessed(Path("d.csv")) == yaml.safe_load(f"{{{expected}}}")


def test_a_file_that_no_key_settles_gets_no_config(guessed):
    Path("d.csv").write_text("x,y\n1,2\n2,3,4\n3,4\n")
    with pytest.raises(InputError, match=r"line 3.*No config was written"):
        guessed(Path("d.csv"))
    assert not Path("config.yaml").exists()


def test_the_example_data(guessed):
    found = {path.stem: guessed(path) for path in DATA.glob("*.csv")}
    assert found["pearson_york"] == {"x": "x", "y": "y", "x_error": "sx", "y_error": "sy"}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("clock_goes_back.csv", "x: time, y: mass, timezone: Europe/Berlin"),
        ("missing_code.csv", "x: x, y: y, missing: -999"),
        ("stacked_tables.xlsx", "x: x, y: y, table: 1"),
        ("thousands.tsv", "x: x, y: y, decimal: ','"),
        ("label_once.csv", "x: x, y: y, group_by: g"),
        ("merged_header.xlsx", "x: x, y: {replicates: [y~1, y~2, y~3]}"),
        ("two_tables.DTA", "x: T, y: Vf"),
        ("plate_reader.txt", "x: Time, y: {groups: A1..B6}"),
        ("logger_nul.txt", "x: Zeit, y: {groups: [Kanal 1, Kanal 2, Kanal 3]}"),
        ("scope_start_increment.csv", "x: CH1, y: CH2"),
    ],
)
def test_untidy_files(guessed, reference, file, expected):
    assert guessed(reference / "faults" / file) == yaml.safe_load(f"{{{expected}}}")
