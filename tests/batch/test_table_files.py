"""CSV and Parquet feature files that are damaged, too wide, or saved again by another program."""

import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

import lbpcore as lc
from lbpcore._feature_files.formats import parquet
from lbpcore._feature_files.formats.csv_parsing import parse_lines

LBP = lc.LBP(4, 1)
NAMES = ["plain", 'a "b", c', "two\r\n\r\nlines", "=1", "./here", "é"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sources(photo):
    return [lc.Source(photo[9 * i :][:20, :40], name=name) for i, name in enumerate(NAMES)]


def parsed(text, n_numbers):
    return parse_lines(np.frombuffer(text.encode(), np.uint8), n_numbers)


@pytest.mark.parametrize("norm", ["l1", None])
def test_a_csv_that_is_cut_inside_a_row_is_refused(sources, norm):
    whole = lc.extract_to("f.csv", LBP, sources, norm=norm).features
    content = Path("f.csv").read_bytes()
    n_rows = []
    for length in range(len(content)):
        Path("f.csv").write_bytes(content[:length])
        try:
            features = lc.load_features("f.csv").features
        except ValueError as error:
            assert "f.csv" in str(error)
        else:
            assert_array_equal(features, whole[: len(features)])
            n_rows.append(len(features))
    # Only a cut before or after a line's last byte leaves a table.
    assert n_rows == sorted([*range(len(NAMES) + 1)] * 2)[:-1]


@pytest.mark.parametrize("norm", ["l1", None])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_csv_may_be_saved_again(sources, norm, quoting, line_end):
    table = lc.extract_to("f.csv", LBP, sources, norm=norm, window=20)
    features, positions = table.features, table.positions
    options = {"quoting": quoting, "lineterminator": line_end, "encoding": "utf-8-sig"}
    pd.read_csv("f.csv").to_csv("f.csv", index=False, float_format="%.9E", **options)
    with open("f.csv", "a", newline="") as file:
        file.write(f",,,{line_end}{line_end}")
    table = lc.load_features("f.csv")
    assert_array_equal(table.features, features, strict=True)
    assert_array_equal(table.positions, positions, strict=True)
    assert table.paths.tolist() == [name for name in NAMES for _ in range(2)]
    assert table.paths[0] is table.paths[1]


def test_numbers_are_read_as_python_reads_them(rng):
    values = rng.random(3000) * 10.0 ** rng.integers(-30, 20, 3000)
    fields = [f"{value:.{digits}g}" for value in values for digits in (1, 9, 14, 17)]
    fields += ["0", "7.", ".5", "-1", " 2 ", "inf", "9" * 30, "1e-" + "9" * 30, "1e-22", "1e-23"]
    _, numbers = parsed(f"p,{','.join(fields)}\n", len(fields))
    assert numbers[0].tolist() == list(map(float, fields))


def test_each_line_has_its_own_path():
    fields = ["", "", "ab", "a", "a", "b", "ab", '""', '""""', '"a,""b""\n"', 'a"b']
    paths, numbers = parsed("".join(f"{field},1\n" for field in fields), 1)
    assert paths == ["", "", "ab", "a", "a", "b", "ab", "", '"', 'a,"b"\n', 'a"b']
    assert numbers.shape == (11, 1)


def test_only_the_guard_against_a_formula_is_taken_from_a_path():
    fields = ["./=a", '"./@a"', "./ a", "./a", "./", ".", "../=a", "a/./=a"]
    paths, _ = parsed("".join(f"{field},1\n" for field in fields), 1)
    assert paths == ["=a", "@a", " a", *fields[3:]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b,1", "row 2 has 2 fields, not 3"),
        ("b,1,2,3", "row 2 has more than 3"),
        ('"b,1,2', "inside quotes"),
        ('"b""c,1,2', "inside quotes"),
        ('b,1,"', "inside quotes"),
        *((f"b,1,{field}", "could not convert") for field in ["", ".", "1.2.3", "1e-", "2x"]),
    ],
)
def test_a_wrong_line_is_refused(line, message):
    with pytest.raises(ValueError, match=message):
        parsed(f"a,1,2\n{line}\n", 2)


def test_a_changed_parquet_file_is_refused(sources):
    lc.extract_to("f.parquet", LBP, sources)
    column = pyarrow.parquet.read_metadata("f.parquet").row_group(0).column(1)
    content = bytearray(Path("f.parquet").read_bytes())
    content[column.data_page_offset + column.total_compressed_size - 2] ^= 1
    Path("f.parquet").write_bytes(content)
    with pytest.raises(ValueError, match=r"f\.parquet.*checksum"):
        lc.load_features("f.parquet").to_frame()


def test_too_many_columns_for_parquet_are_refused_before_any_source_is_read():
    with pytest.raises(ValueError, match=r"1,000,000 features.*\.npz"):
        lc.extract_to("f.parquet", lc.LBP(), ["absent.png"], grid=(250, 400))
    assert not os.listdir()


def test_channels_count_toward_the_columns_of_parquet(monkeypatch):
    monkeypatch.setattr(parquet, "MAX_FEATURES", 2 * LBP.n_bins)
    lc.extract_to("f.parquet", LBP, [np.zeros((9, 9, 2))], channel_axis=-1)
    with pytest.raises(ValueError, match="18 features"):
        lc.extract_to("f.parquet", LBP, [np.zeros((9, 9, 3)), "absent.png"], channel_axis=-1)


def test_parquet_may_have_long_metadata(sources):
    lc.extract_to("f.parquet", LBP, sources)
    table = pyarrow.parquet.read_table("f.parquet")
    metadata = table.schema.metadata | {b"more": bytes(76_000_000)}  # It is stored in base64 too.
    pyarrow.parquet.write_table(table.replace_schema_metadata(metadata), "f.parquet")
    with pytest.raises(OSError, match="size limit"):
        pyarrow.parquet.read_metadata("f.parquet")
    assert lc.load_features("f.parquet").paths.tolist() == NAMES
