"""CSV as people save it reads like a clean file, or the error says what is ambiguous."""

import gzip

import pytest

from headrace import tf
from headrace.base import limits
from headrace.formats import compression

experimental = tf.data.experimental
CLEAN = "id,size,name\n1,0.5,Zoë\n2,1.5,b\n3,2.5,c\n"
ROWS = [(1, 0.5, "Zoë".encode()), (2, 1.5, b"b"), (3, 2.5, b"c")]
DEFAULTS = [tf.int32, tf.float32, tf.string]

SAVED = {
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no last newline": CLEAN.rstrip().encode(),
    "blank lines": ("\n" + CLEAN.replace("\n", "\n \n") + "\n").encode(),
    "quoted": ('"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1]).encode("utf-8-sig"),
    "padded": "id, size ,name\n 1, 0.5 ,Zoë\n2\t,1.5,b\n3,  2.5,c\n".encode(),
}


@pytest.fixture(params=[3, 1 << 20], ids=["tiny blocks", "one block"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "BLOCK_BYTES", request.param)

    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return save


def inferred(path, **options):
    return experimental.make_csv_dataset(path, 9, shuffle=False, num_epochs=1, **options)


@pytest.mark.parametrize("form", SAVED)
def test_reads_like_a_clean_file(saved, read, form):
    path = saved(SAVED[form])
    assert read(experimental.CsvDataset(path, DEFAULTS, header=True)) == ROWS
    (batch,) = read(inferred(path))
    assert {name: column.dtype.kind for name, column in batch.items()} == {
        "id": "i", "size": "f", "name": "O"
    }  # fmt: skip
    assert list(zip(*batch.values(), strict=True)) == ROWS


def test_quoted_fields_span_lines_and_a_stray_quote_costs_one_row(saved, read):
    path = saved('1,"a\r\n\r\n""b"",\r\n"\r\n2,5" disk\r\n3,c\r\n4,"open\r\n5,e\r\n')
    first, stray, third, unclosed = read(experimental.CsvDataset(path, [0, ""]))
    assert (first, third) == ((1, b'a\r\n\r\n"b",\r\n'), (3, b"c"))
    assert f"line 5 of {path}" in stray.message
    assert "without closing quoted field" in unclosed.message
    assert "line 7" in unclosed.message


def test_an_unclosed_quote_does_not_fill_memory(saved, read, monkeypatch):
    monkeypatch.setattr(limits, "CSV_ROW_BYTES", 100)
    (error,) = read(experimental.CsvDataset(saved('1,"a\n' + "2,b\n" * 400), [0, ""]))
    assert "never closed" in error.message


@pytest.mark.parametrize(
    ("content", "header", "advice"),
    [
        (CLEAN, False, "header=True"),
        ("Report\n" + CLEAN, True, "title"),
        (CLEAN.replace(",", ";"), True, "field_delim=';'"),
        (CLEAN.replace("0.5", '"0,5"'), True, "decimal comma"),
        (gzip.compress(CLEAN.encode(), mtime=0), True, "GZIP"),
        ("", True, "empty"),
    ],
)
def test_ambiguous_rows_are_explained(saved, read, content, header, advice):
    error, *_ = read(experimental.CsvDataset(saved(content), DEFAULTS, header=header))
    assert isinstance(error, tf.errors.InvalidArgumentError)
    assert advice in error.message


@pytest.mark.parametrize(
    ("content", "options", "advice"),
    [
        (CLEAN, {"header": False, "column_names": ["a", "b", "c"]}, "'id,size,name'.*header=True"),
        ("Report\n" + CLEAN, {}, "'Report'.*title"),
        ("Report,,\n" + CLEAN, {}, "'Report,,'.*title"),
        (CLEAN.replace(",", ";"), {}, "'id;size;name'.*field_delim=';'"),
        (CLEAN.replace("0.5", '"0,5"'), {}, "line 2.*decimal commas"),
        (CLEAN + "Total: 3\n", {}, "'Total: 3'.*footer"),
    ],
)
def test_types_are_not_guessed_from_ambiguous_rows(saved, content, options, advice):
    with pytest.raises(ValueError, match=advice):
        inferred(saved(content), **options)


def test_compressed_files_are_inferred_too(saved, read):
    (batch,) = read(inferred(saved(gzip.compress(SAVED["utf-16"])), compression_type="GZIP"))
    assert batch["id"].tolist() == [1, 2, 3]


def test_suspicious_rows_that_tensorflow_takes_get_a_warning(saved, read, caplog):
    (batch,) = read(inferred(saved(CLEAN + ",,\nTotal,4.5,\n")))
    assert batch["id"].tolist() == [b"1", b"2", b"3", b"", b"Total"]
    assert "'Total,4.5,' (line 6" in caplog.text
    assert "Line 5" in caplog.text
