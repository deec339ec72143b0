"""Four HiveServer2s that between them cover the ways to sign in, and what they depend on."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cluster.hiveserver import hive_server
from cluster.jvm import java_flags
from cluster.layout import BUILD, locked
from cluster.process import free_port, quote_log, running_server
from cluster.requirements import in_compose, require_java

USER, PASSWORD = "ada", "s3cret:/@ %#?"
_PEOPLE, _STORE_PASSWORD = "dc=example,dc=com", "changeit"
_ENTRIES = f"""dn: {_PEOPLE}
objectClass: domain
dc: example

dn: uid={USER},{_PEOPLE}
objectClass: inetOrgPerson
uid: {USER}
cn: Ada
sn: Ada
userPassword: {PASSWORD}
"""
_SECURITY = "org.apache.hadoop.hive.ql.security"
_HOOK = {"hive.exec.pre.hooks": f"{_SECURITY}.authorization.plugin.DisallowTransformHook"}
_SQL_STANDARD = {
    "hive.security.authorization.enabled": "true",
    "hive.security.authenticator.manager": f"{_SECURITY}.SessionStateUserAuthenticator",
    "hive.security.authorization.manager": (
        f"{_SECURITY}.authorization.plugin.sqlstd.SQLStdHiveAuthorizerFactory"
    ),
}
_HTTP = {"hive.server2.transport.mode": "http"}


@contextmanager
def secured_servers(folder):
    """Yield each server's port by name. Those with TLS are `localhost`, by `folder/ca.pem`."""
    directory_port = free_port()
    ldap = {
        "hive.server2.authentication": "LDAP",
        "hive.server2.authentication.ldap.url": f"ldap://127.0.0.1:{directory_port}",
        "hive.server2.authentication.ldap.baseDN": _PEOPLE,
        "hive.server2.use.SSL": "true",
        "hive.server2.keystore.path": str(_key_store(folder)),
        "hive.server2.keystore.password": _STORE_PASSWORD,
    }
    settings = {
        "nosasl": {"hive.server2.authentication": "NOSASL"} | _HOOK,
        "http": _HTTP | _SQL_STANDARD,
        "ldap": ldap,
        "ldap-http": ldap | _HTTP,
    }
    directory = _directory_command(folder, directory_port)
    with ExitStack() as stack:
        servers = [hive_server(folder / name, some) for name, some in settings.items()]
        with ThreadPoolExecutor() as side_by_side:
            ports = list(side_by_side.map(stack.enter_context, servers))
        # It cannot be told where to listen, so it gets a network of its own.
        log, isolate = folder / "directory.log", not in_compose()
        stack.enter_context(running_server(directory, directory_port, log, isolate=isolate))
        if isolate:
            stack.enter_context(_directory_beside(folder / "ldap-http", directory))
        yield dict(zip(settings, ports, strict=True))


def _key_store(folder):
    store = folder / "keys.p12"

    def keytool(*arguments):
        program = [require_java() / "bin" / "keytool", "-J-XX:TieredStopAtLevel=1"]
        where = ["-keystore", store, "-storepass", _STORE_PASSWORD]
        subprocess.run([*program, *arguments, *where], check=True, capture_output=True)

    new = ("-genkeypair", "-keyalg", "EC", "-alias")
    keytool(*new, "ca", "-dname", "CN=Test CA", "-ext", "bc:c", "-ext", "ku:c=keyCertSign")
    keytool(*new, "hive", "-dname", "CN=Hive", "-ext", "san=dns:localhost", "-signer", "ca")
    keytool("-exportcert", "-rfc", "-alias", "ca", "-file", folder / "ca.pem")
    keytool("-delete", "-alias", "ca")  # or the server may present that certificate
    return store


def _directory_command(folder, port):
    jar = BUILD / "directory" / "unboundid-ldapsdk-7.0.1.jar"
    with locked("directory"):
        if not jar.exists():
            copy = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"
            what = "-Dartifact=com.unboundid:unboundid-ldapsdk:7.0.1"
            where = f"-DoutputDirectory={jar.parent}"
            subprocess.run(["mvn", "-B", "-q", copy, what, where], check=True, cwd=folder)
    (entries := folder / "people.ldif").write_text(_ENTRIES, encoding="utf-8")
    java = [str(require_java() / "bin" / "java"), *java_flags(), "-classpath", str(jar)]
    options = ["--baseDN", _PEOPLE, "--port", str(port), "--ldifFile", str(entries)]
    return [*java, "com.unboundid.ldap.listener.InMemoryDirectoryServerTool", *options]


@contextmanager
def _directory_beside(server_folder, command):
    """An HTTP server runs in a network of its own, so it needs a directory in there."""
    enter = ["nsenter", f"--target={_pid_of(server_folder)}", "--user", "--net", "--uts"]
    log = server_folder / "directory.log"
    with log.open("wb") as output:
        directory = subprocess.Popen(
            [*enter, "--preserve-credentials", *command], stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 60
        while "Listening" not in log.read_text():
            assert directory.poll() is None and time.monotonic() < deadline, quote_log(log)
            time.sleep(0.1)
        yield
    finally:
        directory.kill()
        directory.wait()


def _pid_of(server_folder):
    flag = f"-Dcluster.folder={server_folder.resolve()}".encode()
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if flag in file.read_bytes().split(b"\0"):
                return file.parent.name
    raise RuntimeError(f"no server runs in {server_folder}")
