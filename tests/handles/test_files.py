import bz2
import gzip
import io
import lzma
import os
import pickle
import tarfile
import zipfile

import pytest

from picklable_transforms._workers.handles import same_file
from picklable_transforms._workers.handles.table import row_of

from ..helpers import can_replace, seeded
from ..loading import assert_reads_as_parent, assert_refused, in_worker

DATA = bytes(range(256)) * 200


def save(name, data):
    with open(name, "wb") as file:
        file.write(data)


def reopened(file):
    class Reopening(pickle.Pickler):
        def reducer_override(self, obj):
            return row.reopen(obj) if (row := row_of(type(obj))) else NotImplemented

    Reopening(stream := io.BytesIO()).dump(file)
    return pickle.loads(stream.getvalue())


class Tagged(io.BufferedReader):
    def __init__(self, path):
        super().__init__(io.FileIO(path))
        self.tag = "mine"


def test_binary_files_keep_their_place_class_and_name(keep):
    for name, module in (("a.gz", gzip), ("a.bz2", bz2), ("a.xz", lzma)):
        save(name, module.compress(DATA))
    save("a", DATA)
    files = [
        open("a", "rb"),
        open("a", "rb", buffering=0),
        Tagged("a"),
        gzip.open("a.gz"),
        io.BufferedReader(gzip.open("a.gz")),
        gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(DATA))),
        bz2.open("a.bz2"),
        lzma.open("a.xz"),
    ]
    for file in files:
        keep(file).read(20_001)

    def read(files):
        return [(type(file), file.read()) for file in files], files[0].name, files[2].tag

    expected = [(type(file), DATA[20_001:]) for file in files], "a", "mine"
    assert_reads_as_parent(files, read, expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "shift_jis"])
@pytest.mark.parametrize("newline", [None, "", "\n", "\r", "\r\n"])
def test_a_part_read_text_file_reads_on_as_an_untouched_one(keep, encoding, newline):
    rng = seeded(0)
    save("a", "".join(rng.choice(["a", "語", "語", "\n", "\r", "\r\n"], 20_000)).encode(encoding))
    for lines in (0, 1, *rng.integers(2, 2500, 6)):
        ours, oracle = (keep(open("a", encoding=encoding, newline=newline)) for _ in "12")
        for file in (ours, oracle):
            [next(file) for _ in range(lines)]
        copy = keep(reopened(ours))
        assert list(copy) == list(ours) == list(oracle)


def test_text_files_in_a_worker(keep):
    save("a.csv", b"head\r\nrow\r\n"), save("a.gz", gzip.compress("head\né\n".encode("latin1")))
    files = [keep(open("a.csv", newline="")), keep(gzip.open("a.gz", "rt", encoding="latin1"))]
    [next(file) for file in files]
    assert_reads_as_parent(files, lambda files: [*map(list, files)], [["row\r\n"], ["é\n"]])


def test_archives(keep):
    save("member", DATA)
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as out:
        out.write("member")
    with tarfile.open("a.tgz", "w:gz") as out:
        out.add("member")
    archives = keep(zipfile.ZipFile("a.zip")), keep(tarfile.open("a.tgz"))
    archives[0].setpassword(b"secret")

    def read(archives):
        return archives[0].read("member"), archives[0].pwd, archives[1].extractfile("member").read()

    assert_reads_as_parent(archives, read, (DATA, b"secret", DATA))


def test_a_closed_file_stays_closed(keep):
    save("a", DATA)
    with open("a") as file:
        pass
    assert in_worker(file, lambda file: file.closed)


@pytest.mark.parametrize("mode", ["w", "a", "w+", "wb", "ab", "w+b"])
def test_workers_add_to_a_file_that_is_being_written(keep, mode):
    file = keep(open("log", mode))
    lines = [f"{word}\n".encode() if "b" in mode else f"{word}\n" for word in ("one", "two", "six")]
    file.write(lines[0])
    in_worker(file, lambda file: (file.write(lines[1]), file.flush()))
    file.write(lines[2]), file.flush()
    assert keep(open("log")).read() == "one\ntwo\nsix\n"


def test_archives_that_are_being_written_and_pipes_are_refused(keep):
    for file in (gzip.open("c", "w"), zipfile.ZipFile("d", "w")):
        assert_refused(keep(file), r"\[open-file\] dataset.held: .* open for writing")
    reader, writer = os.pipe()
    os.close(writer)
    assert_refused(keep(open(reader, "rb")), "pipe|not opened from a path")


def test_a_namesake_in_another_directory_is_refused(keep):
    os.mkdir("other"), save("a", b"first"), save("other/a", b"second")
    file = keep(open("a"))
    os.chdir("other")
    assert_refused(file, "may not be the file that was opened")


@can_replace
def test_a_replaced_file_is_refused(keep):
    save("a", gzip.compress(b"old")), save("b", gzip.compress(b"new"))
    file = keep(gzip.open("a"))
    os.replace("b", "a")
    assert_refused(file, "it was replaced")


def test_a_compressed_stream_in_the_middle_of_a_file_is_refused(keep):
    save("a", (first := gzip.compress(b"first")) + gzip.compress(b"second"))
    raw = keep(open("a", "rb"))
    raw.seek(len(first))
    assert_refused(gzip.GzipFile(fileobj=raw), "does not begin where its file does")


def test_whether_a_file_with_a_non_ascii_name_is_open(keep):
    save(name := "José 語", DATA)

    def state():
        same_file.forget_open_files()
        return same_file.is_open(name), same_file.is_open_for_writing(name)

    assert state() == (False, False)
    keep(open(name, "rb"))
    assert state() == (True, False)
    keep(open(name, "ab"))
    assert state() == (True, True)
