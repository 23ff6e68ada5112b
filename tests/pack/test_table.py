from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright import InputError
from gatewright.pack import bits_of, read_table

SEEDED = settings(derandomize=True, deadline=None, database=None)
SPELLINGS = ["{}", "{:#x}", "{:#b}", "16'h{:X}", "'d{}", "16'b{:_b}", "{}.0", " {} ", '"{}"']
CELLS = st.tuples(st.integers(0, 65535), st.sampled_from(SPELLINGS))


@SEEDED
@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Таблица\n", "# note\n"]),
)
def test_every_spelling_reads_the_same(rows, separator, end, start):
    lines = [f"a{separator}y[15:0]", *(separator.join(form.format(value) for value, form in row) for row in rows)]
    table = read_table("t.csv", (start + end.join(lines)).encode())
    assert table.columns == {"a": [row[0][0] for row in rows], "y": [row[1][0] for row in rows]}


@SEEDED
@given(st.text("ay01x,;\t\n\"'hb -.#|\0", max_size=30))
def test_any_text_is_a_table_or_a_located_error(text):
    try:
        table = read_table("t.csv", text.encode())
        assert all(len(column) == len(table.lines) for column in table.columns.values())
    except InputError as error:
        assert str(error).startswith("t.csv:")


def test_values_as_bits():
    (cells,) = read_table("t.csv", b"y\n5\n-1\n4'b1x0z\n'hx\n16\n").columns.values()
    assert [bits_of(cell, 4) for cell in cells] == ["0101", "1111", "1x0z", "xxxx", None]


def test_a_port_may_be_named_note():
    assert read_table("t.csv", b"key,note\n1,60\n").columns == {"key": [1], "note": [60]}
