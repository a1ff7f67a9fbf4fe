"""Database servers on private sockets, each started at most once in a test run."""

import getpass
import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pytest

STARTUP_SECONDS = 60


class Server(NamedTuple):
    url: str
    connection: Any  # writable, and commits each statement

    def run(self, sql):
        """Run one statement, sent as it is, and return its rows."""
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall()) if cursor.description else []


def unavailable(what):
    if os.environ.get("RULEGEN_REQUIRE_ALL") == "1":
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        unavailable(name)


def need_program(name, *folders):
    """Return the path of a program in one of the folders, or on the PATH."""
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return shutil.which(name, path=path) or unavailable(name)


@contextmanager
def _private_folder():
    # Not pytest's: its path is too long for a socket, and closed to the server's user.
    with tempfile.TemporaryDirectory(prefix="rulegen-") as folder:
        yield Path(folder)


@contextmanager
def running_postgres():
    psycopg = need_module("psycopg")
    programs = Path(need_program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    with _private_folder() as folder:
        user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", folder / "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        run("pg_ctl", "-l", folder / "log", "-o", f"-k {folder} -c listen_addresses='' -F", "start")
        try:
            with psycopg.connect(host=str(folder), user="postgres", autocommit=True) as connection:
                yield Server(f"postgresql://postgres@/postgres?host={folder}", connection)
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def running_mariadb():
    pymysql = need_module("pymysql")
    install, serve = need_program("mariadb-install-db"), need_program("mariadbd", "/usr/sbin")
    with _private_folder() as folder:
        socket = folder / "socket"
        options = ["--no-defaults", f"--datadir={folder / 'data'}", f"--user={getpass.getuser()}"]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        options += [f"--tmpdir={folder}"]  # on starting, it deletes other servers' files there
        no_password = "--auth-root-authentication-method=normal"
        subprocess.run([install, *options, no_password], check=True, capture_output=True)
        command = [serve, *options, f"--socket={socket}", "--skip-networking"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                deadline = time.monotonic() + STARTUP_SECONDS
                while not socket.exists() and time.monotonic() < deadline:
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=str(socket), user="root", autocommit=True) as link:
                    server = Server(f"mysql://root@/rulegen?unix_socket={socket}", link)
                    server.run("CREATE DATABASE rulegen CHARACTER SET utf8mb4")
                    server.run("USE rulegen")
                    yield server
            finally:
                process.kill()


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with running_mariadb() as server:
        yield server


@pytest.fixture(scope="session")
def clickhouse():
    """A chdb session: `clickhouse.query(sql, "JSONCompact")`."""
    with _private_folder() as folder, need_module("chdb.session").Session(str(folder)) as session:
        yield session


@pytest.fixture(scope="session")
def spark():
    """A local SparkSession."""
    builder = need_module("pyspark.sql").SparkSession.builder
    need_program("java")
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    with _private_folder() as folder:
        settings = {
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # starts sooner
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": str(folder),
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        session = builder.master("local[1]").config(map=settings).getOrCreate()
        yield session
        session.stop()
