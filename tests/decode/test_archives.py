"""Extract streams a reply and load copies a file to disk. Both must find the same content."""

import gzip
import io
import zipfile

import pytest

from tablefeed.decode.archives import unpacked
from tablefeed.duck import open_engine
from tablefeed.errors import RunError
from tablefeed.formats.file import File, decompress

CSV = b"n,item\n1,nut\n"


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def extracted(content, limit=10_000):
    with unpacked(io.BytesIO(content), limit) as file:
        return file.read()


def loaded(content):
    with open_engine() as engine:
        file = File("a", engine.new_path())
        file.path.write_bytes(content)
        return decompress(file, engine).path.read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        gzip.compress(zipped({"a.csv.gz": gzip.compress(CSV)})),
        zipped({"./a.CSV": CSV, "__MACOSX/._a.csv": b"x", "README.txt": b"about"}),
        zipped({"out/": b"", "out/export": CSV}),
    ],
    ids=["bare", "three layers", "with clutter", "no suffix"],
)
def test_both_find_the_data(content):
    assert extracted(content) == loaded(content) == CSV


def test_both_leave_a_workbook_whole_though_it_embeds_a_data_file():
    workbook = zipped({"xl/workbook.xml": b"<workbook/>", "xl/embeddings/a.xlsx": b"x"})
    assert extracted(workbook) == loaded(workbook) == workbook


@pytest.mark.parametrize("members", [{}, {"a.csv": CSV, "b.csv": CSV}], ids=["none", "two"])
def test_extract_leaves_an_ambiguous_zip_for_load_to_refuse(members):
    content = zipped(members)
    assert extracted(content) == content
    with pytest.raises(RunError, match="must hold one data file"):
        loaded(content)


def test_the_size_limit_is_exact():
    assert extracted(gzip.compress(CSV), len(CSV)) == CSV
    with pytest.raises(RunError, match="unpacks to more than"):
        extracted(gzip.compress(CSV), len(CSV) - 1)
