"""Files on S3 and on web servers. pyarrow puts them there and reads ours back."""

import functools
import http.client
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import KEY, SECRET
from pyarrow.fs import FileSelector, FileType

import rddql

ROWS = 400_000
WIDE = f"SELECT n, md5(n::VARCHAR) AS a, md5(n || 'b') AS b, md5(n || 'c') AS c FROM range({ROWS}) t(n)"
TOTALS = "SELECT count(*), sum(n), min(a), max(c) FROM '{}'"


def rows(sql):
    return rddql.sql(sql).fetchall()


def put(s3, key, data):
    with s3.open_output_stream(f"data/{key}", compression=None) as out:
        out.write(data)


def keys(s3, folder):
    found = s3.get_file_info(FileSelector(f"data/{folder}", recursive=True, allow_not_found=True))
    return sorted(info.path.removeprefix(f"data/{folder}/") for info in found if info.type == FileType.File)


@pytest.fixture(scope="module")
def wide(s3, tmp_path_factory):
    """A file of many row groups, here and as `s3://data/wide.parquet`."""
    path = tmp_path_factory.mktemp("web") / "wide.parquet"
    pq.write_table(rddql.sql(WIDE).to_arrow(), path, row_group_size=ROWS // 4)
    put(s3, "wide.parquet", path.read_bytes())
    return path


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def relay(s3, monkeypatch):
    """Stands before the server. It counts the bytes of answers, and cuts off as many large ones as it is told to."""
    server = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        sent, cuts, large, refuses = 0, 0, 100_000, staticmethod(lambda request: False)

        def pass_on(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if Relay.refuses(self):
                return self.send_error(403)
            upstream = http.client.HTTPConnection(server)
            upstream.request(self.command, self.path, body, dict(self.headers))
            answer = upstream.getresponse()
            body = answer.read()
            upstream.close()
            self.send_response_only(answer.status)
            headers = {"Content-Length": len(body)} | dict(answer.getheaders())
            for name, value in headers.items():
                if name != "Transfer-Encoding":
                    self.send_header(name, value)
            self.end_headers()
            if Relay.cuts and len(body) > Relay.large:
                Relay.cuts, body, self.close_connection = Relay.cuts - 1, body[: len(body) // 2], True
            Relay.sent += len(body)
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = pass_on

    with serving(Relay) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        yield Relay


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.csv.gz", "a.jsonl", "a.arrow", "folder/"])
def test_every_format_is_written_and_read_back(wide, name):
    rddql.sql(f"COPY (FROM '{wide}') TO 's3://data/formats/{name}'")
    assert rows(TOTALS.format(f"s3://data/formats/{name}")) == rows(TOTALS.format(wide))


def test_pyarrow_reads_what_was_uploaded_in_parts(s3, wide):
    rddql.sql("COPY (FROM 's3://data/wide.parquet') TO 's3://data/copy.parquet'")
    assert s3.get_file_info("data/copy.parquet").size > 30e6
    expected = pq.read_table(wide)
    assert pq.read_table("data/copy.parquet", filesystem=s3).cast(expected.schema) == expected


def test_a_selective_query_fetches_a_small_share(wide, relay):
    query = "SELECT b FROM '{}' WHERE n = 123456"
    assert rows(query.format("s3://data/wide.parquet")) == rows(query.format(wide))
    assert 0 < relay.sent < wide.stat().st_size / 8


def test_a_dropped_connection_is_resumed_a_few_times(wide, relay):
    relay.cuts = 4
    assert rows(TOTALS.format("s3://data/wide.parquet")) == rows(TOTALS.format(wide))
    assert relay.cuts == 0
    relay.cuts, relay.large = 1000, 100
    with pytest.raises(rddql.FileError, match=r"s3://data/wide\.parquet"):
        rows(TOTALS.format("s3://data/wide.parquet"))


def test_a_listing_goes_past_one_page_and_partitions_prune(s3):
    rddql.sql("COPY (SELECT n AS k, n * 2 AS v FROM range(1100) t(n)) TO 's3://data/many' (FORMAT csv, PARTITION_BY k)")
    assert rows("SELECT count(*), sum(k), sum(v) FROM 's3://data/many'") == [(1100, 604450, 1208900)]
    assert rows("SELECT k, v FROM 's3://data/many/k=10?9/*.csv' WHERE k > 1080") == [(1089, 2178), (1099, 2198)]
    assert rows("SELECT k, v FROM 's3://data/many/k=7'") == [(7, 14)]


def test_a_folder_is_a_database(s3):
    for key in ["shop/orders.csv", "shop/items/1.csv", "shop/items/2.csv", "shop/items/_SUCCESS", "shop/notes.md"]:
        put(s3, key, b"n\n1\n")
    db = rddql.connect("s3://data/shop")
    assert db.sql("SHOW TABLES").fetchall() == [("items",), ("orders",)]
    assert db.sql("SELECT count(*) FROM items, orders").fetchall() == [(2,)]


def test_a_folder_is_replaced_whole_or_not_at_all(s3, relay):
    copy = (
        "COPY (SELECT '../' || n % 2 AS k, 6 // (n - {}) AS v FROM range(3) t(n)) TO 's3://data/out' (PARTITION_BY k{})"
    )
    rddql.sql(copy.format(-1, ""))
    put(s3, "out/notes.txt", b"kept")
    before, read = keys(s3, "out"), "SELECT k, v FROM 's3://data/out' ORDER BY ALL"
    with pytest.raises(rddql.SqlError, match="OVERWRITE"):
        rddql.sql(copy.format(-1, ""))
    with pytest.raises(rddql.DataError):
        rddql.sql(copy.format(2, ", OVERWRITE"))
    relay.refuses = staticmethod(lambda request: "x-amz-copy-source" in request.headers and "F1/" in request.path)
    with pytest.raises(rddql.FileError, match="denied"):
        rddql.sql(copy.format(3, ", OVERWRITE"))
    assert (keys(s3, "out"), rows(read)) == (before, [("../0", 2), ("../0", 6), ("../1", 3)])

    # A commit that stops half way leaves a folder that nobody takes for whole.
    relay.refuses = staticmethod(lambda request: "delete" in request.path or request.command == "DELETE")
    with pytest.raises(rddql.FileError, match="denied"):
        rddql.sql(copy.format(3, ", OVERWRITE"))
    with pytest.raises(rddql.FileError, match="was cut off"):
        rows(read)
    relay.refuses = staticmethod(lambda request: False)
    rddql.sql(copy.format(3, ", OVERWRITE"))
    assert rows(read) == [("../0", -6), ("../0", -2), ("../1", -3)]
    assert "notes.txt" in keys(s3, "out")


def test_an_object_that_changes_is_an_error(s3):
    pq.write_table(pa.table({"n": [1, 2]}), "data/changing.parquet", filesystem=s3)
    planned = rddql.sql("FROM 's3://data/changing.parquet'")
    pq.write_table(pa.table({"n": [3, 4]}), "data/changing.parquet", filesystem=s3)
    with pytest.raises(rddql.FileError, match="changed during the query"):
        planned.fetchall()


@pytest.mark.parametrize("path", ["delta", "delta/*/*.csv", "delta/day=1"])
def test_a_delta_table_is_refused(s3, path):
    put(s3, "delta/_delta_log/0.json", b"{}")
    put(s3, "delta/day=1/a.csv", b"n\n1\n")
    with pytest.raises(rddql.NotSupportedError, match="Delta"):
        rows(f"FROM 's3://data/{path}'")


def test_a_failed_look_for_a_delta_log_is_an_error(s3, relay):
    put(s3, "guarded/_delta_log/0.json", b"{}")
    put(s3, "guarded/day=1/a.csv", b"n\n1\n")
    relay.refuses = staticmethod(lambda request: "_delta_log" in request.path)
    with pytest.raises(rddql.FileError, match="denied"):
        rows("FROM 's3://data/guarded/day=1'")


@pytest.mark.parametrize("path", ["data/wide.parquet", "data/*.parquet"])
def test_errors_name_the_cause_and_no_credential(wide, monkeypatch, path):
    with pytest.raises(rddql.FileError, match=r"s3://data/missing\.csv: there is nothing there"):
        rows("FROM 's3://data/missing.csv'")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET + "-wrong")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "token-of-the-tests")
    with pytest.raises(rddql.FileError, match="the server denied access") as caught:
        rows(f"FROM 's3://{path}'")
    assert not any(secret in str(caught.value) for secret in (KEY, SECRET, "token-of-the-tests"))


class Ranges(SimpleHTTPRequestHandler):
    """Serves ranges, to those who have the signature."""

    def do_GET(self):
        if not self.path.endswith("?signature=hidden"):
            return self.send_error(403)
        with open(self.translate_path(self.path), "rb") as file:
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {first}-{last}/{os.fstat(file.fileno()).st_size}")
            self.send_header("Content-Length", last + 1 - first)
            self.end_headers()
            self.wfile.write(os.pread(file.fileno(), last + 1 - first, first))


@pytest.mark.parametrize("handler", [Ranges, SimpleHTTPRequestHandler])
def test_a_link_is_read_with_or_without_ranges_and_its_signature_is_not_shown(wide, handler):
    with serving(functools.partial(handler, directory=wide.parent)) as site:
        link = f"{site}/wide.parquet?signature=hidden"
        assert rows(TOTALS.format(link)) == rows(TOTALS.format(wide))
        assert rddql.connect(link).sql("SELECT count(*) FROM wide").fetchall() == [(ROWS,)]
        shown = [rddql.sql(f"FROM read_parquet('{link}')").explain()]
        for wrong in [
            f"SELECT m FROM '{link}'",
            f"FROM '{site}/other.csv?hidden'",
            "FROM 'http://me:hidden@127.0.0.1/a'",
        ]:
            with pytest.raises(rddql.Error) as caught:
                rows(wrong)
            shown.append(str(caught.value))
    assert "wide.parquet" in shown[0] and not any("hidden" in text for text in shown)
