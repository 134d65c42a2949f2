"""The one reader for tables, as spreadsheets and people save them."""

import csv
import gzip
import io
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from fechner.data.columns import parse_numbers
from fechner.errors import InputError, counted
from fechner.io.files import ends_with, is_path, reading

TABLE_ENDINGS = (".tsv", ".csv", ".txt", ".xlsx")

_SEPARATORS = "\t;,| "
_LINES_SAMPLED = 60


def read_table(source: Any, *, header: bool | None = True) -> pd.DataFrame:
    """Read a table from a file, a data frame or a dictionary of columns.

    A file's cells stay text: `fechner.data.columns` turns them into labels or numbers. Empty rows
    and columns, comments, and titles above the header are skipped.

    Parameters
    ----------
    header : bool or None
        Whether the first row names the columns. None means yes, unless it holds only numbers.
        Without a header, columns are named 0, 1, 2 and so on.
    """
    if isinstance(source, pd.DataFrame | Mapping):
        try:
            return pd.DataFrame(source).reset_index(drop=True)
        except ValueError as error:
            raise InputError(f"The columns do not make a table: {error}.") from error
    if not is_path(source):
        raise InputError(f"Expected a table or its path, and got a {type(source).__name__}.")
    with reading(source) as path:
        rows = _sheet_rows(path) if ends_with(path, ".xlsx") else _text_rows(path)
    cells = _rectangle(rows, path)
    if header is None:
        header = _names_columns(cells[0])
    table = pd.DataFrame(cells[1:], columns=cells[0]) if header else pd.DataFrame(cells)
    if table.empty:
        raise InputError(f"{path} has a header and no rows.")
    table.attrs["source"] = str(path)
    return table


def read_text(path: Path) -> str:
    """A text file's content."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path} is not a text file. Save it as TSV or CSV, in UTF-8.")
    return str(text)


def _sheet_rows(path: Path) -> list[list[str]]:
    sheet = pd.read_excel(path, header=None, dtype=str, na_filter=False, engine="openpyxl")
    return sheet.to_numpy().tolist()


def _text_rows(path: Path) -> list[list[str]]:
    text = read_text(path)
    sample = "\n".join([line for line in text.splitlines() if line.strip()][:_LINES_SAMPLED])
    try:
        separator = max(_SEPARATORS, key=lambda mark: _regularity(_split(sample, mark), mark, path))
        return _split(text, separator)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Look for an unclosed quote.") from error


def _split(text: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(text, newline=None)
    stripped = (line.strip(" ") for line in lines)
    return list(csv.reader(stripped, delimiter=separator, skipinitialspace=True))


def _regularity(rows: list[list[str]], separator: str, path: Path) -> tuple[bool, bool]:
    """How well a separator fits: it splits most rows alike, and those include the first."""
    widths = Counter(len(row) for row in rows)
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    if separator == " ":
        return width > 1 and count == len(rows) and not ends_with(path, ".tsv", ".csv"), False
    split = sum(len(row) > 1 for row in rows)
    return 2 * split >= len(rows) and split > 1, separator == "\t" or 2 * count > len(rows)


def _rectangle(rows: list[list[str]], path: Path) -> np.ndarray:
    """The rows from the header down, padded to one width, without the empty rows and columns."""
    rows = [row for row in ([cell.strip() for cell in row] for row in rows) if any(row)]
    if not rows:
        raise InputError(f"{path} is empty.")
    filled = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(filled[-_LINES_SAMPLED:]).items(), key=lambda item: item[::-1])[0]
    first = next(
        (
            number
            for number, row in enumerate(rows)
            if filled[number] + (row[0] == "" and filled[number] > 1) >= usual
            and not row[0].startswith("# ")
        ),
        0,
    )
    rows = rows[first:]
    width = len(rows[0])
    for number, row in enumerate(rows):
        if any(row[width:]):
            raise InputError(
                f"{path}, row {number}: {counted(len(row), 'cell')} under a header of {width} "
                f"({', '.join(row[:6])}). Name every column, and quote cells that hold a separator."
            )
    cells = np.array([row[:width] + [""] * (width - len(row)) for row in rows], dtype=object)
    return cells[:, (cells != "").any(axis=0)]


def _names_columns(row: np.ndarray) -> bool:
    """Whether a first row is a header: it holds text, or counts the columns as pandas does."""
    values, is_text = parse_numbers(pd.Series(row))
    counts = values[1:] if row[0] == "" else values
    return bool(is_text.any()) or (len(row) > 2 and np.array_equal(counts, np.arange(len(counts))))
