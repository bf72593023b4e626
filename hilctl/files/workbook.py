"""An Excel workbook. Its sheet is read as the CSV that Excel would save of it."""

import csv
import tempfile
import zipfile
from pathlib import Path

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum

from hilctl.errors import InputError

from .limits import check_bytes
from .naming import decoding, listed
from .options import ReadOptions, question
from .tables.text import read_text
from .units import Samples


def read_workbook(path: Path, options: ReadOptions) -> Samples:
    with tempfile.TemporaryDirectory() as folder:
        with decoding("workbook"):
            name, rows = _sheet(path, options.part)
        with (table := Path(folder, "sheet.csv")).open("w", encoding="utf-8", newline="") as file:
            # Tabs leave a decimal comma in a text cell unquoted.
            csv.writer(file, delimiter="\t").writerows(
                [cell if isinstance(cell, float) else _text(cell) for cell in row] for row in rows
            )
        samples = read_text(table, options)
    samples.notes.insert(0, f"sheet: {listed([name])}")
    return samples


def _sheet(path: Path, wanted: str | None) -> tuple[str, list[list[object]]]:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted not in (None, *names):
        raise InputError(f"it has no sheet {wanted!r}; give --part one of {listed(names)}")
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False) for name in names if wanted in (None, name)
    ]
    if not (filled := [sheet for sheet in sheets if sheet.height]):
        raise InputError("it holds no samples")
    if len(filled) > 1:
        raise question("it has several sheets", {f"the sheet {s.name!r}": {"part": s.name} for s in filled})
    # With the empty rows above the table, an error's line number is the row's.
    rows = filled[0].to_python(skip_empty_area=False, preserve_errors=True)
    left = (filled[0].start or (0, 0))[1]
    return filled[0].name, [[*row[left:]] for row in rows]


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else " ".join(str(cell).split())
