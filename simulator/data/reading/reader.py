"""Tells what a file is by its content, whatever its name says."""

import re
from dataclasses import replace
from pathlib import Path

from simulator.data.reading.delimited import read_delimited
from simulator.data.reading.files import is_workbook, read_bytes, to_utf8
from simulator.data.reading.lists import read_lists
from simulator.data.reading.structured import is_json, read_json, read_parquet, read_workbook
from simulator.data.reading.table import Source, Table

_EXPORT = "Export the table as CSV or Parquet."
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as .xlsx or CSV.",
    rb"(?s).{257}ustar": "a tar archive. Unpack it and name the file inside.",
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "an archive of a kind that is not read. Unpack it.",
    rb"SQLite format 3": f"a database. {_EXPORT}",
    rb"\x93NUMPY|\x80[\x02-\x05]|\x89HDF|ARROW1|MATLAB \d": f"a saved array or object. {_EXPORT}",
    rb"%PDF-": f"a PDF document. {_EXPORT}",
    rb"%%MatrixMarket": "a Matrix Market file. From Python, pass scipy.io.mmread(path) as data.",
    rb"(?i)\s*<(!doctype|html|\?xml)": "a web page or XML, as a failed download may leave.",
    rb"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the data.",
}


def read_table(path: Path, source: Source) -> Table:
    data, packing = read_bytes(path, source)
    encoding: tuple[str, ...] = ()
    if data.startswith(b"PAR1") and b"\0" in data:
        table = read_parquet(data, source)
    elif is_workbook(data):
        table = read_workbook(data, source)
    else:
        for signature, what in _OTHER_FORMATS.items():
            if re.match(signature, data[:1000]):
                raise source.error(f"this is {what}")
        data, encoding = to_utf8(data, source)
        table = _read_text(data, source)
    if not len(table):
        raise source.error("there are no rows of data in it.")
    return replace(table, form=(*packing, *encoding, *table.form))


def _read_text(data: bytes, source: Source) -> Table:
    if not re.search(rb"\S", data):
        raise source.error("the file is empty.")
    head = data[:4000]
    if len(re.findall(rb"[\x02-\x08\x0e-\x19]", head)) > 2 + len(head) / 50:
        raise source.error(f"this is not text, nor any kind of table that is read. {_EXPORT}")
    if source.config.format != "table":
        return read_lists(data, source)
    return read_json(data, source) if is_json(data) else read_delimited(data, source)
