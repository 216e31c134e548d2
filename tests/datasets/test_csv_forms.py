"""CSV as spreadsheets, R and pandas save it gives the clean file's numbers, or a precise error."""

import csv
import io
import random
import struct

import pytest
from dataset_support import compute_dataset_id, format_csv, upload_csv

NAMES, ROWS = ["loss", "weight"], [(1234.5, 2), (-0.25, 3), (1e-05, 4)]
INDEXED = ["column_1", *NAMES], [(i + 1, *row) for i, row in enumerate(ROWS)]
BODY = "1234.5,2\n-0.25,3\n1e-05,4\n"
CLEAN = "loss,weight\n" + BODY
SEMICOLONS = "loss;weight\r\n1234,5;2\r\n-0,25;3\r\n1,00E-05;4\r\n"

SAME_NUMBERS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "quotes": '"loss","weight"\n"1234.5","2"\n"-0.25"," 3 "\n"1e-05","4"\n',
    "spaces and signs": "loss , weight\n +1234.5 , 2\n-.25,3.\n1E-5, +4\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": 'loss,weight\n"1234,5",2\n"-0,25",3\n"0,00001",4\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "thousands with decimal commas": SEMICOLONS.replace("1234,5", "1.234,50"),
    "French thousands": SEMICOLONS.replace("1234,5", "1\u202f234,5"),
    "Swiss thousands": CLEAN.replace("1234.5", "1'234.5"),
    "minus sign": CLEAN.replace("-0.25", "\u22120.25"),
    "separator hint": "sep=;\r\n" + SEMICOLONS,
    "empty rows": "\n\nloss,weight\n\n1234.5,2\n,\n-0.25,3\n \n1e-05,4\n,\n\n",
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.split()),
    "title": "Losses of 2024\n" + CLEAN,
    "title above a byte order mark": "Losses\n\ufeff" + CLEAN,
    "padded title": "Losses;\r\nin EUR;\r\n;\r\n" + SEMICOLONS,
    "title with a comma": "Losses, net\n\n" + CLEAN,
    "title block": "Author,Ada\nDate,2024-01-02\n\n" + CLEAN,
    "comment": "# exported, by hand\n" + CLEAN,
}


@pytest.mark.parametrize("form", SAME_NUMBERS)
def test_every_form_gives_the_clean_numbers(daemon, form):
    dataset = upload_csv(daemon, SAME_NUMBERS[form].encode())
    assert (dataset["columns"], dataset["row_count"]) == (NAMES, 3)
    assert dataset["id"] == compute_dataset_id(NAMES, ROWS)


@pytest.mark.parametrize(
    ("text", "query", "names", "rows"),
    [
        (",loss,weight\n1,1234.5,2\n2,-0.25,3\n3,1e-05,4\n", "", *INDEXED),
        ('"";"loss";"weight"\n"1";1234,5;2\n"2";-0,25;3\n"3";1e-05;4\n', "", *INDEXED),
        ('"loss","weight"\n"1",1234.5,2\n"2",-0.25,3\n"3",1e-05,4\n', "", *INDEXED),
        (",0,1\n0,1.5,2\n1,3,4\n", "", ["column_1", "0", "1"], [(0, 1.5, 2), (1, 3, 4)]),
        ("loss\n1,5\n2,25\n", "", ["loss"], [(1.5,), (2.25,)]),
        ("Losses\n\nloss\n1.5\n\n2\n", "", ["loss"], [(1.5,), (2,)]),
        ('loss\n1.5\n""\n2\n', "", ["loss"], [(1.5,), (None,), (2,)]),
        ('who,x\n"a, ""b""\nc",1\n2024-01-02,2\n', "", ["who", "x"], [(None, 1), (None, 2)]),
        ("x,note\n1\n2,late\n3\n", "", ["x", "note"], [(1, None), (2, None), (3, None)]),
        ("a;b\n1,234;0,5\n", "", ["a", "b"], [(1.234, 0.5)]),
        ("a,b\n1.234,2\n", "", ["a", "b"], [(1.234, 2)]),
        ("a;b\n1.234;1\n2,5;2\n", "", ["a", "b"], [(1234, 1), (2.5, 2)]),
        ("a;b\n1.234;2\n", "decimal=point", ["a", "b"], [(1.234, 2)]),
        ("a;b\n1.234;2\n", "decimal=comma", ["a", "b"], [(1234, 2)]),
        ("a b\n1 2\n", "delimiter=space", ["a", "b"], [(1, 2)]),
        ("2020,2021\n1,2\n", "header_row=1", ["2020", "2021"], [(1, 2)]),
        ("5,6\n1,2\n", "header_row=0", ["column_1", "column_2"], [(5, 6), (1, 2)]),
        ("Losses\nloss\n1\n", "header_row=2", ["loss"], [(1,)]),
        ("loss,weight\nEUR,kg\n" + BODY, "first_row=3", NAMES, ROWS),
        ("who,x\nsum,3\n", "last_row=2", ["who", "x"], [(None, 3)]),
        (CLEAN + "Source: us\n", "last_row=4", NAMES, ROWS),
        ("x\n1\n0x10\n1e999\ninf\n5%\n1 2\n1.2.3\n-\n+-1\n", "", ["x"], [(1,)] + [(None,)] * 8),
    ],
)
def test_layouts_and_options(daemon, text, query, names, rows):
    dataset = upload_csv(daemon, text.encode(), query)
    assert (dataset["columns"], dataset["id"]) == (names, compute_dataset_id(names, rows))


def test_names_in_the_windows_code_page(daemon):
    assert upload_csv(daemon, "Höhe €\n1\n".encode("cp1252"))["columns"] == ["Höhe €"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1;2\n\n3;1.234\n", ["row 4", "'b'", "decimal=point", "1234"]),
        ('a,b\n"1,234",2\n', ["row 2", "'a'", "decimal=comma"]),
        ("a;b\n1.234;0,5\n", ["row 2", "'a'", "decimal=comma"]),
        ('a,b\n1.234,"7,8"\n', ["row 2", "'a'", "decimal=point"]),
        (BODY, ["row 1", "column 1", "header_row=0"]),
        ("loss,weight\r\nEUR,kg\r\n" + BODY, ["row 2", "'weight'", "header_row=2", "first_row=3"]),
        ("who,x\na,1\nb,2\n\nTotal,3\n", ["row 5", "'who'", "last_row=4"]),
        (CLEAN + "5\n", ["Row 5", "'weight'", "last_row=4"]),
        (CLEAN + "5,5,6\n", ["row 5", "column 3", "`delimiter`"]),
        ("a,b\n1,5,2\n3,5,4\n", ["row 2", "Row 1 has only 2"]),
        ('who,x\na,1\n"b,2\n"c",3\n', ["row 3", "column 1", "quote"]),
        ('who,x\na,1\nb,"2\n', ["row 3", "column 2", "quote"]),
        ("a,b,a\n1,2,3\n", ["row 1", "columns 1 and 3", "'a'"]),
        ("a b\n1 2\n", ["row 2", "`delimiter`"]),
        ("a,b\n", ["no rows"]),
        ("", ["no rows"]),
        (CLEAN.encode("utf-16").decode("latin-1"), ["UTF-16"]),
    ],
)
def test_an_ambiguous_file_is_rejected_with_its_remedy(daemon, text, expected):
    response = daemon.send_request("POST", "/v1/datasets", text.encode("latin-1"))
    assert (response.status, response.json["code"]) == (422, "invalid_value")
    assert [part for part in expected if part not in response.json["detail"]] == []


@pytest.mark.parametrize("query", ["delimiter=ab", "decimal=x", "header_row=-1", "last_row=0"])
def test_an_invalid_option_is_named(daemon, query):
    response = daemon.send_request("POST", "/v1/datasets?" + query, CLEAN.encode())
    assert (response.status, response.json["field"]) == (400, query.partition("=")[0])


def test_the_limits_on_a_row(daemon):
    names = [f"c{i}" for i in range(16384)]
    assert upload_csv(daemon, format_csv(names, [range(16384)]))["columns"] == names
    for text in (b"x\n1\n" + b"1," * 16385, b'x\n1\n"' + b"1\n" * 600_000):
        response = daemon.send_request("POST", "/v1/datasets", text)
        assert (response.status, response.json["code"]) == (422, "limit_exceeded")
        assert response.json["detail"].startswith("Row 3 exceeds")


def test_random_tables_keep_every_bit_in_random_dialects(daemon):
    generator = random.Random(18)

    def generate_number():
        bits = struct.unpack("<d", generator.randbytes(8))[0]
        return generator.choice([bits if abs(bits) < 1e308 else 0.5, generator.randrange(100) / 16])

    for _ in range(60):
        names = [f"c{i}" for i in range(generator.randint(1, 5))]
        rows = [[0.5] * len(names), *([generate_number() for _ in names] for _ in range(8))]
        delimiter, mark = generator.choice([",.", ",,", ";.", ";,", "\t.", "\t,"])
        text = io.StringIO()
        writer = csv.writer(
            text,
            delimiter=delimiter,
            quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            lineterminator=generator.choice(["\n", "\r\n"]),
        )
        writer.writerows([["A title"], []] * generator.randint(0, 1) + [names])
        writer.writerows([repr(value).replace(".", mark) for value in row] for row in rows)
        dataset = upload_csv(daemon, text.getvalue().encode())
        assert dataset["id"] == compute_dataset_id(names, rows), text.getvalue()
