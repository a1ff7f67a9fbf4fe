"""Files as people save them give the same table as the clean file."""

import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from support.reading import COLUMNS, TYPES, as_csv, assert_is_sample, contents, opened, sample_rows

from rulegen.errors import RulegenError

ROWS = sample_rows()
HEADER, *BODY = ROWS
CLEAN = as_csv(ROWS)
GERMAN = str.maketrans(",.", ".,")

SPELLINGS = {
    "clean": {},
    "decimal commas": {"balance": lambda x: str(x).replace(".", ",")},
    "thousands commas": {"balance": "{:,}".format, "income": "{:,}".format},
    "thousands points": dict.fromkeys(("balance", "income"), lambda x: f"{x:,}".translate(GERMAN)),
    "thousands spaces": {"income": lambda x: f"{x:,}".replace(",", "\u202f")},
    "thousands apostrophes": {"balance": lambda x: f"{x:,}".replace(",", "'")},
    "currency": {"balance": "${:,.2f}".format},
    "brackets": {"balance": lambda x: f"({-x})" if x < 0 else str(x)},
    "minus sign": {"balance": lambda x: str(x).replace("-", "\u2212")},
    "minus last": {"balance": lambda x: f"{-x}-" if x < 0 else str(x)},
    "dash for minus": {"balance": lambda x: str(x).replace("-", "\u2013")},
    "currency codes": {"balance": "USD {}".format, "income": "{} USD".format},
    "exponents": {"income": "{:E}".format},
    "numbers as text": {"age": str, "balance": str},
    "day first": {"joined": "{:%d/%m/%Y}".format},
    "month first": {"joined": lambda day: f"{day.month}/{day.day}/{day:%y}"},
    "dotted dates": {"joined": "{:%d.%m.%Y}".format},
    "year first": {"joined": "{:%Y/%m/%d}".format},
    "month names": {"joined": "{:%B %d, %Y}".format},
    "short month names": {"joined": "{:%d-%b-%y}".format},
    "times": {"joined": "{:%m/%d/%Y} 11:30 PM".format},
    "zones": {"joined": "{}T12:00:00+05:30".format},
    "capitals": {"member": lambda x: str(x).upper()},
}

LAYOUTS = {
    "title": [["Customers, 2024"], [], *ROWS],
    "padded title": [["Customers", *[None] * 8], [None] * 9, *ROWS],
    "metadata": [["Exported", "3 May"], ["By", "sales"], *ROWS],
    "grouped header": [["Who", None, "Money", None, "When", "Club", "Where", None, None], *ROWS],
    "blank lines": [[], HEADER, [], *BODY[:5], ["  "], *BODY[5:], [], []],
    "empty rows": [*ROWS[:5], [None] * 9, *ROWS[5:], [None] * 9],
    "padding": [[cell if cell is None else f" {cell} " for cell in row] for row in ROWS],
    "capital names": [[name.upper() for name in HEADER], *BODY],
    "reordered": [row[::-1] for row in ROWS],
    "extra column": [[f"note {index}", *row] for index, row in enumerate(ROWS)],
    "empty last column": [[*row, None] for row in ROWS],
    "marks": [["n/a" if row is BODY[7] and cell is None and index == 1 else cell
               for index, cell in enumerate(row)] for row in ROWS],
}  # fmt: skip

TABLES = {name: sample_rows(**spell) for name, spell in SPELLINGS.items()} | LAYOUTS

FILES = {
    "semicolons": as_csv(ROWS, delimiter=";").encode(),
    "tabs": as_csv(ROWS, delimiter="\t").encode(),
    "bars": as_csv(ROWS, delimiter="|").encode(),
    "german": as_csv([["Kunden, 2024"], *TABLES["thousands points"]], delimiter=";").encode(),
    "separator line": b"sep=;\n" + as_csv(ROWS, delimiter=";").encode(),
    "all quoted": as_csv(ROWS, quoting=csv.QUOTE_ALL).encode(),
    "windows line ends": as_csv(LAYOUTS["title"], lineterminator="\r\n").encode(),
    "old mac line ends": as_csv(ROWS, lineterminator="\r").encode(),
    "spare separators": as_csv([HEADER, *([*row, None] for row in BODY)]).encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("kind", TABLES)
def test_csv_variant(tmp_path, kind):
    (tmp_path / "t.csv").write_bytes(as_csv(TABLES[kind]).encode())
    assert_is_sample(tmp_path / "t.csv")


@pytest.mark.parametrize("kind", TABLES)
def test_excel_variant(tmp_path, kind):
    assert_is_sample(workbook(tmp_path / "t.xlsx", data=TABLES[kind]))


@pytest.mark.parametrize("kind", FILES)
def test_csv_bytes(tmp_path, kind):
    (tmp_path / "t.csv").write_bytes(FILES[kind])
    assert_is_sample(tmp_path / "t.csv")


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FILES["utf-16"])))
    source = opened("-")
    assert contents(source.read(TYPES)) == contents(source.read(TYPES)) == COLUMNS
    assert source.name == "standard input"


def test_windows_text_far_into_the_file(tmp_path):
    text = "city,n\n" + "Paris,1\n" * 30_000 + "Besançon,2\n"
    (tmp_path / "t.csv").write_bytes(text.encode("cp1252"))
    table = opened(tmp_path / "t.csv").read({"city": None})
    assert table.columns["city"].levels == ("Besançon", "Paris")
    assert "cp1252" in table.notes[0]


def test_a_code_page_is_shown_with_its_effect(tmp_path):
    (tmp_path / "t.csv").write_bytes("city,n\nPlzeň,1\n".encode("cp1250"))
    assert "cp1252, as in 'Plzeò'; --encoding" in opened(tmp_path / "t.csv").notes[0]


@pytest.mark.parametrize(
    ("city", "encoding"), [("Москва", "cp1251"), ("Αθήνα", "cp1253"), ("上海市", "gbk")]
)
def test_another_script_needs_its_code_page_named(tmp_path, city, encoding):
    (tmp_path / "t.csv").write_bytes(f"city,n\n{city},1\n".encode(encoding))
    with pytest.raises(RulegenError, match="--encoding"):
        opened(tmp_path / "t.csv")
    table = opened(tmp_path / "t.csv", encoding=encoding).read({"city": None})
    assert table.columns["city"].levels == (city,)


def test_a_backslash_does_not_escape_a_quote(tmp_path):
    (tmp_path / "t.csv").write_text('said,n\n"a \\"b\\" c",1\n')
    with pytest.raises(RulegenError, match=r"line 2 .* doubled"):
        opened(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text('said,n\n"C:\\",1\n')
    assert opened(tmp_path / "t.csv").read({"said": None}).columns["said"].levels == ("C:\\",)


def test_utf8_may_begin_anywhere(tmp_path):
    text = "city,n\n" + f"Paris,{'1' * 100}\n" * 50_000 + "Besançon,2\n"
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = opened(tmp_path / "t.csv").read({"city": None})
    assert (table.columns["city"].levels, table.notes) == (("Besançon", "Paris"), ())


def test_a_quoted_cell_may_look_like_rows(tmp_path):
    (tmp_path / "t.csv").write_bytes(b'x,y\n"a,b\nc,d",1\ne,"2\n"\n')
    assert contents(opened(tmp_path / "t.csv").read({"x": None})) == {"x": ["a,b\nc,d", "e"]}


def test_options_override_what_is_worked_out(tmp_path):
    (tmp_path / "t.csv").write_bytes("x:y\nměsto:a,b\nPlzeň:c,d\n".encode("cp1250"))
    source = opened(tmp_path / "t.csv", encoding="cp1250", separator=":", header_row=2)
    assert contents(source.read({"město": None})) == {"město": ["Plzeň"]}


def test_parquet(tmp_path):
    pa.parquet.write_table(pa.table(COLUMNS), tmp_path / "t.parquet", row_group_size=5)
    assert_is_sample(tmp_path / "t.parquet")


def test_json_lines_with_absent_keys_and_mixed_values(tmp_path):
    rows = [{k: v for k, v in zip(HEADER, row, strict=True) if v is not None} for row in BODY]
    rows[0]["doors"], rows[7]["age"] = 2, "NA"
    (tmp_path / "t.jsonl").write_text("\n\n".join(json.dumps(row, default=str) for row in rows))
    assert_is_sample(tmp_path / "t.jsonl")


def test_the_sheet_with_a_table_is_read_and_named(tmp_path):
    shifted = [[], [], *([None, None, *row] for row in ROWS)]
    path = workbook(tmp_path / "t.xlsx", cover=[["Read me"]], data=shifted, other=[["x"], [1]])
    assert_is_sample(path)
    assert "'data'" in opened(path).notes[0]
    assert opened(path, sheet="Other").column_names == ("x",)
    with pytest.raises(RulegenError, match=r"no sheet named 'dat'. Did you mean 'data'"):
        opened(path, sheet="dat")


def test_a_row_of_totals_is_pointed_out(tmp_path):
    rows = [*ROWS, ["Total", 959]]
    (tmp_path / "t.csv").write_bytes(as_csv([*ROWS, rows[-1] + [None] * 7]).encode())
    for path in (tmp_path / "t.csv", workbook(tmp_path / "t.xlsx", data=rows)):
        assert "starts with 'Total'" in opened(path).read({"age": "number"}).notes[0]


def test_a_merged_cell_fills_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["region", "n"], ["north", 1], [None, 2], ["south", 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    regions = contents(opened(tmp_path / "t.xlsx").read({"region": None}))["region"]
    assert regions == ["north", "north", "south"]


def test_a_header_merged_over_two_rows_is_no_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["x", "y"], [], ["u", "a"]):
        book.active.append(row)
    book.active.merge_cells("A1:A2")
    book.active.merge_cells("B1:B2")
    book.save(tmp_path / "t.xlsx")
    assert contents(opened(tmp_path / "t.xlsx").read({"x": None})) == {"x": ["u"]}


def test_formulas_without_values_are_pointed_out(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["x", "double"], [1, "=A2*2"], [2, "=A3*2"]])
    assert "never calculated, in 'double'" in opened(path).notes[0]


def test_a_true_number_keeps_its_value_among_typed_cells(tmp_path):
    rows = [["x", "y"], [1.234, 1.234], ["2,5", "b"], ["1.234", "c"], [7, "d"], [None, "e"]]
    source = opened(workbook(tmp_path / "t.xlsx", data=rows))
    assert contents(source.read({"x": None, "y": None})) == {
        "x": [1.234, 2.5, 1234, 7, None],
        "y": ["1.234", "b", "c", "d", "e"],
    }


def test_nested_json_stays_json(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"x": {"a": [true, null]}, "\\ud800": 1}')
    assert contents(opened(tmp_path / "t.jsonl").read({"x": None})) == {
        "x": ['{"a": [true, null]}']
    }


def test_cells_pass_through_untouched(tmp_path):
    (tmp_path / "t.csv").write_text(' a ;b;\n" 1,50 ";007;\nNA;"x\ny";z\n')
    source = opened(tmp_path / "t.csv")
    (batch,) = source.batches({"A": "number"}, all_cells=True)
    assert contents(batch.table) == {"A": [1.5, None]}
    assert source.header == [" a ", "b", ""]
    cells = [column.to_pylist() for column in batch.cells]
    assert cells == [[" 1,50 ", "NA"], ["007", "x\ny"], ["", "z"]]


def test_a_narrow_file_keeps_a_row_of_missing_values(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n,\n")
    assert contents(opened(tmp_path / "t.csv").read({"a": None})) == {"a": [1, None]}


@pytest.mark.parametrize(
    "text", ["a,b,,d\nx,y,z,w\nx,q,r,s\n", "a,b,,d\n1,2,3,4\n", ",a\n0,x\n1,y\n", "a\nx\n"]
)
def test_a_header_with_a_gap_is_still_the_header(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert opened(tmp_path / "t.csv").read({"a": None}).rows == text.count("\n") - 1
