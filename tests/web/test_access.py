"""Who may see and do what."""

import socket
import struct
import zlib

import httpx2
import polars as pl
import pytest
from web.office import TRUTH, Tab, make, served

import crowdcost as cc
from crowdcost.web import server


def get(address, **headers):
    return httpx2.get(address, headers={name.replace("_", "-"): own for name, own in headers.items()}, trust_env=False)


def png(path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0\0")) + chunk(b"IEND", b""))


@pytest.mark.parametrize(("team", "address"), [([], "127.0.0.1"), (["ann"], "")])
def test_it_listens_beyond_loopback_only_for_a_team(small, monkeypatch, team, address):
    asked = []

    def listening(wanted, port):
        asked.append(wanted)
        return socket.create_server(("127.0.0.1", port))

    monkeypatch.setattr(server, "_listening", listening)
    with served(small, team=team, host="labels.test") as page:
        assert get(page.links["owner"], host="labels.test").status_code == (200 if team else 400)
    assert asked == [address]


def test_only_the_secret_link_works_and_it_is_written_nowhere(small, capfd):
    with served(small) as page:
        link = page.links["owner"]
        root, token = link.rsplit("/", 2)[:2]
        Tab(link).finish(TRUTH[12])
        assert get(link).status_code == 200 and len(token) >= 32
        for path in ("", "x/", f"{token[:-1]}/", "é/static/page.js", "x/download/labels.csv", "open/x"):
            assert get(f"{root}/{path}").status_code == 404
        assert Tab(f"{root}/x/").request("look", {}).status_code == 404
        certificate = get(f"{link}download/certificate.html").text
    written = [path.read_bytes() for path in small.rglob("*") if path.is_file()]
    assert not any(token.encode() in content for content in [*written, certificate.encode()])
    assert token not in "".join(capfd.readouterr())


def test_the_link_that_opens_the_browser_works_once(small):
    with served(small) as page:
        assert page.links["owner"].endswith(get(page.opener).headers["location"])
        assert get(page.opener).status_code == 404


def test_other_sites_and_host_names_are_refused(small):
    with served(small) as page:
        link, tab = page.links["owner"], Tab(page.links["owner"]).ready()
        assert get(link, host="other.test").status_code == 400
        assert get(link, host="localhost:9").status_code == 200  # As through a tunnel.
        assert get(link, sec_fetch_site="cross-site", sec_fetch_dest="iframe").status_code == 403
        assert get(link, sec_fetch_site="cross-site", sec_fetch_dest="document").status_code == 200
        for origin in ("http://other.test", "null", "http://127.0.0.1:1"):
            tab.client.headers["origin"] = origin
            assert tab.request("answer", {"task": 0, "edition": 0, "label": "billing"}).status_code == 403
        headers = get(link).headers
    assert "frame-ancestors 'none'" in headers["content-security-policy"] and headers["cache-control"] == "no-store"
    assert cc.Job.open(small).answers().is_empty()


def test_a_teammate_can_neither_spend_nor_see_labels(small):
    with served(small, team=["ann"], host="127.0.0.1") as page:
        ann = Tab(page.links["ann"])
        for action in ("review", "change", "agree", "retry", "sharpen", "try", "retire", "terms"):
            assert ann.request(action, {}).status_code == 404
        ann.place = {"in_review": True}
        assert ann.ready().kind == "task"
        ann.finish(TRUTH[12])
        owner = Tab(page.links["owner"]).ready()
        for name in ("labels.csv", "certificate.html"):
            assert [tab.client.get(f"download/{name}").status_code for tab in (owner, ann)] == [200, 404]


def test_it_gives_out_only_the_jobs_own_pictures_and_results(tmp_path):
    png(tmp_path / "cat.png")
    png(tmp_path / "private.png")
    (tmp_path / "notes.png").write_text("no picture")
    tasks = pl.DataFrame(
        {"id": [1, 2, 3], "image": ["cat.png", "notes.png", "gone.png"], "note": ["private.png", "a note", "more"]}
    )
    folder = make(tmp_path / "job", tasks=tasks)
    with served(folder) as page:
        tab = Tab(page.links["owner"]).ready()
        picture = tab.client.get("picture/0/0")
        assert (picture.content, picture.headers["content-type"]) == ((tmp_path / "cat.png").read_bytes(), "image/png")
        assert [tab.client.get(f"picture/{task}/0").status_code for task in (1, 2, 3)] == [422, 422, 404]
        others = "picture/0/1", "picture/0/9", "download/ledger.sqlite", "download/labels.csv", "static/..%2Fapp.py"
        assert {tab.client.get(path).status_code for path in (*others, "download/certificate.html")} == {404}


def test_labels_that_were_edited_are_not_given_out_as_the_certified_ones(small):
    with served(small) as page:
        tab = Tab(page.links["owner"])
        tab.finish(TRUTH[12])
        (small / "labels.csv").write_text("task,label\n")
        assert "has been changed" in tab.client.get("download/labels.csv").text


def test_a_post_that_is_too_large_or_malformed_is_refused(small):
    with served(small) as page:
        client = Tab(page.links["owner"]).client
        assert client.post("do/look", content=b" " * 2_000_001).status_code == 413
        for body in (b"", b"[" * 100_000, b'{"tab": 1}', b'{"tab": "a", "fields": {"task": 0}}'):
            assert client.post("do/look", content=body).status_code == 422
        for task in (-1, 2**70):
            assert client.post("do/look", json={"tab": "a", "place": {"correcting": task}}).status_code == 422
