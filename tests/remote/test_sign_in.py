"""Hive URLs, and signing in to real servers on each transport."""

import base64
import logging
import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cluster
from cluster.process import free_port
from hivemix_core.errors import HivemixError
from orchestrator.engines import open_engine
from orchestrator.engines.hive.address import PASSWORD_VARIABLE, Address
from tests.remote.secured_servers import PASSWORD, USER, secured_servers

OPTIONS = {
    "nosasl": "auth=nosasl",
    "http": "transport=http",
    "ldap": "auth=ldap&ca={ca}",
    "ldap-http": "auth=ldap&transport=http&ca={ca}",
}
both_transports = pytest.mark.parametrize("transport", ["binary", "http"])
WITH_TLS = {"binary": "ldap", "http": "ldap-http"}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sign-in")


@pytest.fixture(scope="module")
def ports(folder):
    if problem := cluster.missing():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
    with secured_servers(folder) as started:
        yield started


@pytest.fixture
def url(ports, folder):
    def of(server, options=None, host="localhost", port=None):
        options = (OPTIONS[server] if options is None else options).format(ca=folder / "ca.pem")
        patience = "" if "timeout" in options else "&timeout=60"
        return f"hive://{USER}@{host}:{port or ports[server]}?{options}{patience}"

    return of


@pytest.fixture
def refusal(caplog, capfd):
    """The message for a URL that must fail: quickly, quietly and without the password."""

    def of(url):
        started = time.monotonic()
        with (
            caplog.at_level(logging.DEBUG),
            pytest.raises(HivemixError) as raised,
            open_engine(url) as engine,
        ):
            engine.reach()
        assert time.monotonic() - started < 15
        assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
        assert capfd.readouterr() == ("", "")
        assert_no_password(caplog.text + "".join(traceback.format_exception(raised.value)))
        return str(raised.value)

    return of


def assert_no_password(text):
    assert "s3cret" not in text
    assert base64.b64encode(f"{USER}:s3cret".encode()).decode()[:12] not in text


def answer(engine, query):
    return engine.submit("query", [query])[0][0]


@contextmanager
def relay_from_ipv6(port):
    """Yield a port on ::1 that leads to `port`, and a function that cuts the line."""
    try:
        listener = socket.create_server(("::1", 0), family=socket.AF_INET6)
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    sockets = [listener]

    def copy(source, target):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                target.sendall(chunk)
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                sockets.extend(pair)
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    def cut():
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield listener.getsockname()[1], cut
    finally:
        cut()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hive://h", {"port": 10000, "database": "default", "auth": "none", "tls": "false"}),
        ("hive://h?transport=HTTP", {"port": 10001, "transport": "http", "path": "cliservice"}),
        ("hive://h?auth=LDAP", {"tls": "true"}),
        ("hive://h?auth=custom&tls=false", {"tls": "false"}),
        ("hive://h?ca=/a+b%40c.pem", {"tls": "true", "ca": "/a+b@c.pem"}),
        ("hive://me@corp.example@h:7/ads", {"user": "me@corp.example", "database": "ads"}),
        ("hive://me@[::1]:7?timeout=3", {"host": "::1", "port": 7, "timeout": 3}),
    ],
)
def test_url_is_read(text, expected):
    assert vars(Address.of(text)).items() >= expected.items()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "write the engine as") for text in ("hive", "hive://", "hive://h:0")),
        *((f"hive://{rest}", "write the engine as") for rest in ("a..b", "a b", "[::1", "h#x")),
        ("hive://h/db;ssl=true", "write the engine as"),
        ("hive://me:s3cret", "write the engine as"),
        ("hive://h/a-b", "database's name"),
        ("hive://h?s3cret", "only the options auth, transport"),
        ("hive://h?auth=s3cret", "auth is one of"),
        ("hive://h?tls=true&TLS=false", "comes once"),
        ("hive://h?ca=", "has a value"),
        ("hive://h?ca=f&tls=unverified", "no effect"),
        ("hive://h?timeout=0", "number of seconds"),
        ("hive://me%3As3cret@h", "does not belong"),
        ("hive://h/db;PWD=s3cret", "does not belong"),
    ],
)
def test_bad_url_is_explained_and_not_repeated(text, cause):
    with pytest.raises(HivemixError, match=cause) as raised:
        Address.of(text)
    assert_no_password(str(raised.value))


@given(
    st.sampled_from(["hive://me:{}@h", "hive://me@corp:{}@h:7/db", "hive://h:7?password={}"]),
    st.text("/?#@:;&=%[]\n 1a") | st.text(),
)
def test_any_password_in_the_url_gets_the_same_refusal(form, password):
    messages = set()
    for each in (password, "x"):
        with pytest.raises(HivemixError, match="does not belong in the URL") as raised:
            Address.of(form.format(each))
        messages.add(str(raised.value))
    assert len(messages) == 1


@pytest.mark.parametrize(("password", "cause"), [("", "Set HIVEMIX"), ("s3cret\udcff", "UTF-8")])
def test_unusable_password(password, cause, refusal, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    monkeypatch.setattr(sys, "stdin", None)
    assert cause in refusal(f"hive://127.0.0.1:{free_port()}?auth=ldap")


@both_transports
def test_failures_that_need_no_server(transport, refusal, tmp_path, monkeypatch):
    url = f"hive://127.0.0.1:{free_port()}?transport={transport}"
    assert "nothing listens" in refusal(url)
    assert "No such file" in refusal(f"{url}&ca={tmp_path / 'ca.pem'}")
    (tmp_path / "ca.pem").write_text("words")
    assert "not PEM" in refusal(f"{url}&ca={tmp_path / 'ca.pem'}")
    monkeypatch.setitem(sys.modules, "kerberos", None)
    assert "pip install kerberos" in refusal(f"{url}&auth=kerberos")


@pytest.mark.parametrize("options", ["auth=none", "tls=true", "transport=http"])
def test_a_port_that_never_answers(options, refusal):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"hive://127.0.0.1:{silent.getsockname()[1]}?timeout=1&{options}"
        assert "no answer in 1 s" in refusal(url)


@pytest.mark.parametrize(
    ("status", "cause"), [(200, "not at"), (302, "not at"), (404, "not at"), (502, "gateway")]
)
def test_a_web_page_in_place_of_hive(status, cause, refusal):
    paths = []

    class Page(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response_only(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html></html>")

        do_GET = do_POST

    with HTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            url = f"hive://127.0.0.1:{site.server_port}?transport=http&auth=basic&tls=false"
            message = refusal(url)
        finally:
            site.shutdown()
    assert f"HTTP {status}: " in message
    assert cause in message
    assert paths == ["/cliservice"]


@pytest.mark.cluster
@pytest.mark.parametrize("server", OPTIONS)
def test_signs_in_and_logs_no_password(server, url, caplog):
    with caplog.at_level(logging.DEBUG), open_engine(url(server)) as engine:
        assert engine.reach().startswith("Apache Hive 4.0.1 at localhost:")
        assert answer(engine, "SELECT logged_in_user()") == USER
        assert_no_password(caplog.text + repr([engine, engine.session, engine.session.address]))


@pytest.mark.cluster
@pytest.mark.parametrize("server", OPTIONS)
def test_fetches_a_cell_of_12_megabytes(server, url):
    with open_engine(url(server)) as engine:
        # An exploded size keeps the planner from folding the cell into the plan.
        query = "SELECT repeat('ab', n) FROM (SELECT explode(array(6000000)) AS n) sizes"
        is_whole = answer(engine, query) == "ab" * 6_000_000
    assert is_whole


@pytest.mark.cluster
@both_transports
def test_certificate_is_verified_unless_waived(transport, url, refusal, folder, monkeypatch):
    server, options = WITH_TLS[transport], f"auth=ldap&transport={transport}"
    assert "not trusted: self-signed" in refusal(url(server, options))
    assert "not valid for '127.0.0.1'" in refusal(url(server, host="127.0.0.1"))
    with open_engine(url(server, f"{options}&tls=unverified", host="127.0.0.1")) as engine:
        assert "Apache Hive" in engine.reach()
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "ca.pem"))  # the system's store
    with open_engine(url(server, options)) as engine:
        assert "Apache Hive" in engine.reach()


@pytest.mark.cluster
@both_transports
def test_wrong_password(transport, url, refusal, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "s3cret, but anöther")
    message = refusal(url(WITH_TLS[transport]))
    assert "refused the sign-in. Check the user and the password" in message
    assert ("HTTP 401" if transport == "http" else "not ASCII") in message


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("server", "options", "cause"),
    [
        ("nosasl", "timeout=1", "auth=nosasl"),
        ("nosasl", "auth=nosasl&tls=true&timeout=1", "tls=false"),
        ("nosasl", "transport=http&timeout=1", "transport=binary"),
        ("http", "", "Add transport=http"),
        ("http", "auth=nosasl", "Add transport=http"),
        ("http", "transport=http&tls=true", "tls=false"),
        ("http", "transport=http&path=else where", "Hive is not at this path"),
        ("ldap", "ca={ca}", "that auth=none is the server's"),
        ("ldap", "auth=nosasl&ca={ca}", "may want SASL"),
        ("ldap", "auth=ldap&tls=false", "Add tls=true"),
        ("ldap", "auth=ldap&transport=http&ca={ca}", "transport=binary"),
        ("ldap-http", "transport=http&ca={ca}", "HTTP 401"),
        ("ldap-http", "auth=ldap&transport=http&tls=false", "Add tls=true"),
        ("ldap-http", "auth=ldap&ca={ca}", "Add transport=http"),
    ],
)
def test_wrong_mode_is_named(server, options, cause, url, refusal):
    assert cause in refusal(url(server, options))


@pytest.mark.cluster
@pytest.mark.parametrize("server", OPTIONS)
def test_works_over_ipv6_until_the_line_is_cut(server, ports, url, capfd):
    options = OPTIONS[server].replace("ca={ca}", "tls=unverified")
    with (
        relay_from_ipv6(ports[server]) as (port, cut),
        open_engine(url(server, options, "[::1]", port)) as engine,
    ):
        assert engine.reach().endswith(f"at [::1]:{port}")
        cut()
        with pytest.raises(HivemixError, match=rf"lost the connection to \[::1\]:{port}: \S"):
            answer(engine, "SELECT 1")
    assert capfd.readouterr().err == ""


def doctor(url):
    command = [sys.executable, "-m", "hivemix", "doctor", "--engine", url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    return line


def test_doctor_names_no_connection():
    assert "nothing listens there" in doctor(f"hive://127.0.0.1:{free_port()}")


@pytest.mark.cluster
@pytest.mark.parametrize("server", ["nosasl", "http"], ids=["hook", "sql-standard"])
def test_doctor_names_a_server_that_forbids_transform(server, url):
    line = doctor(url(server))
    assert "forbids TRANSFORM" in line
    assert "--engine spark" in line
