"""What is saved comes back exactly, and tables are safe to open."""

import csv
import json
import os
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from regpipe.report.inputs import summarise
from regpipe.results import TABLES, Assessment, Conclusion, LoadedData
from regpipe.store import digests, documents, results
from regpipe.store.documents import StoreError, atomically, is_sound, write_document
from regpipe.store.output import TABLE_FILES, Output
from regpipe.store.tables import write_table
from regpipe.types import Dataset, Measurements, StatedNoise

SPECIAL = [0.1, -0.0, 5e-324, 1.7976931348623157e308, np.nan, np.inf, -np.inf]


def stored(path, value, kind):
    results.save(path / "result.json", value)
    json.loads((path / "result.json").read_text(), parse_constant=pytest.fail)
    return results.load(path / "result.json", kind)


@pytest.mark.parametrize("repeats", [0, 1, 500])
def test_arrays_and_tables_come_back_exactly(tmp_path, monkeypatch, repeats):
    monkeypatch.setattr(results, "MOST_INLINE", 1_000)
    floats = np.array(SPECIAL * repeats)
    frame = pd.DataFrame(
        {
            "float": floats,
            "integer": np.arange(len(floats)) + 2**60,
            "flag": floats > 0,
            "text": pd.array(["NA", "", None, "007", "é\n", "nan", "x"] * repeats, dtype="str"),
            "mixed": pd.Series([True, None, False, "a", 2.5, 7, None] * repeats, dtype=object),
            "count": pd.array([1, None, 3, 4, 5, 6, 7] * repeats, dtype="Int64"),
        }
    )
    strided = np.stack([floats, floats[::-1]]).T
    rows = {"text": frame["mixed"].to_numpy(), "strided": strided}
    values = (
        Conclusion("d", "y", {"fits": frame}, {}, {}, ""),
        Assessment("y", "f", {"fits": rows}, (), "<mi>", ()),
    )
    conclusion, back = stored(tmp_path, values, tuple[Conclusion, Assessment])
    pd.testing.assert_frame_equal(conclusion.tables["fits"], frame, check_exact=True)
    assert back.tables["fits"]["text"].tolist() == rows["text"].tolist()
    numbers = back.tables["fits"]["strided"]
    assert numbers.shape == strided.shape and numbers.tobytes() == strided.tobytes()
    assert any(tmp_path.glob("*.npz")) == (repeats == 500)


def test_records_keep_their_types_and_shared_arrays_are_stored_once(tmp_path):
    x = np.random.default_rng(0).normal(size=(1, 20_000))
    rows = Dataset({"tuple": x}, x, np.arange(20_000)[None], levels={"a": ("b", "c")})
    measured = Measurements("d\udcff", "y", rows, sizes=(np.int64(20_000),))
    values = LoadedData((measured, measured)), {1: (b"\x00", np.nan, None)}
    loaded, rest = stored(tmp_path, values, tuple[LoadedData, dict[int, tuple[bytes, float, None]]])
    first, second = loaded.responses
    assert first.dataset == "d\udcff" and not first.grouped
    assert first.sizes == (20_000,) and second.rows.levels == {"a": ("b", "c")}
    assert np.array_equal(second.rows.x["tuple"], x) and first.rows.lines.dtype == np.intp
    assert repr(rest) == r"{1: (b'\x00', nan, None)}"
    (part,) = tmp_path.glob("*.npz")
    assert part.stat().st_size < 2.1 * x.nbytes
    with np.load(part) as archive:
        assert np.array_equal(archive["0"], x)
    part.write_bytes(part.read_bytes()[:100])
    assert not is_sound(tmp_path / "result.json")


def test_a_result_becomes_only_what_its_reader_asks_for(tmp_path):
    write_document(tmp_path / "result.json", {"record": ["os", "getcwd", {"mapping": []}]})
    with pytest.raises(StoreError, match="another kind of result"):
        results.load(tmp_path / "result.json", LoadedData)
    np.savez(tmp_path / "result.npz", np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle=False"):
        results.load(tmp_path / "result.json", LoadedData)


def test_a_folder_of_format_1_is_taken_over(tmp_path, monkeypatch):
    output, names = Output(tmp_path), ("tables/fits.csv", "report.html")
    output.private.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(documents, "FORMAT", 1)
        output.keep_only(["old"])
        for name in "01":
            (tmp_path / name).write_text("ours")
        output.publish({name: tmp_path / str(at) for at, name in enumerate(names)})
    for name in ("results/old.json", "results/old.2000.parquet", "results/my.parquet", names[0]):
        (tmp_path / name).write_text("other")
    output.refuse_obstacles()
    assert output.withdraw() == [tmp_path / "tables/fits.edited-1.csv"]
    output.keep_only(["new"])
    assert [path.name for path in tmp_path.glob("results/*")] == ["my.parquet"]


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="full"), atomically(tmp_path / "a") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


def table(tmp_path, name, *frames):
    write_table(tmp_path / "t.csv", name, [pd.DataFrame(frame) for frame in frames])
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_cells_are_tidy_and_exact(tmp_path):
    assert list(TABLE_FILES) == list(TABLES)
    frame = {"n": [3.0, np.nan], "rss": [0.1 + 0.2, np.inf], "selected": [True, None], "_own": 1}
    first, second = table(tmp_path, "fits", frame)
    assert (first["n"], first["rss"], first["selected"]) == ("3", "0.30000000000000004", "true")
    assert (second["n"], second["rss"], second["selected"], second["r2"]) == ("", "inf", "", "")
    assert "_own" not in first


def test_text_never_becomes_a_formula_and_labels_stay_as_typed(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", '=HYPERLINK("a,b")']
    plain = ["-5", "+1.5e3", "007", "1.0", "NA", "None", 'a "b", c\r\nd', "温度"]
    rows = table(tmp_path, "predictions", {"group": formulas + plain, "=x": 1.5}, {"t": [2]})
    assert [row["group"] for row in rows[:-1]] == [f"'{text}" for text in formulas] + plain
    assert list(rows[0])[3:7] == ["fit", "'=x", "t", "estimate"]


def test_a_remembered_digest_does_not_outlive_an_edit_under_the_old_timestamp(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(digests, "WORTH_REMEMBERING", 0)
    monkeypatch.setattr(digests, "SETTLED", 0)
    path, cache = tmp_path / "data", digests.DigestCache(tmp_path / "cache.json")
    path.write_text("abc")
    status = path.stat()
    assert cache.digest(path).startswith("ba7816bf")  # the SHA-256 standard's first example
    cache.save()
    with monkeypatch.context() as patch:
        patch.setattr(digests, "file_digest", pytest.fail)
        assert digests.DigestCache(cache.path).digest(path).startswith("ba7816bf")
    time.sleep(0.05)
    path.write_text("abd")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not digests.DigestCache(cache.path).digest(path).startswith("ba7816bf")


def test_files_published_before_an_interruption_are_still_owned(tmp_path, monkeypatch):
    output, staged = (
        Output(tmp_path),
        {"tables/fits.csv": tmp_path / "0", "report.html": tmp_path / "1"},
    )
    output.private.mkdir()
    for path in staged.values():
        path.write_text("ours")
    replace = type(tmp_path).replace

    def interrupted(source, target):
        if source == staged["report.html"]:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(type(tmp_path), "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        output.publish(staged)
    assert (tmp_path / "tables/fits.csv").exists()
    output.refuse_obstacles()
    assert output.withdraw() == [] and not (tmp_path / "tables").exists()


def test_what_is_stated_of_the_noise_survives_the_store_and_the_summary(tmp_path):
    y = np.array([[0.1, 0.5, 0.9]])
    stated = StatedNoise("given", "0.1*y*c0", ("0.02*y",), (("x", "0.5"),))
    rows = Dataset({"x": y}, y, np.arange(3)[None], stated=stated, covariance=np.eye(3))
    more = {"limits": np.array([[-1.0, 0, 1]]), "samples": np.array([[0, 0, 1]]), "trials": 10 + y}
    rows = replace(rows, auxiliary={"c0": y}, **more)
    whole = Measurements("d", "y", rows, sizes=(3,), reading=("It was recognised.",))
    back, brief = stored(tmp_path, (whole, summarise(whole)), tuple[Measurements, Measurements])
    for name, column in more.items():
        assert np.array_equal(getattr(back.rows, name), column)
        assert getattr(brief.rows, name).tolist() == [[column.min(), column.max()]]
    assert back.rows.samples.dtype == np.intp and np.array_equal(back.rows.auxiliary["c0"], y)
    assert back.rows.stated == brief.rows.stated == stated
    assert back.reading == brief.reading == whole.reading
    assert brief.rows.covariance.size == 1
