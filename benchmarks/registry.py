"""Benchmarks of registry resolution throughput with 10,000 versions, embedded and over HTTP."""

import itertools
import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256
from http.client import HTTPConnection

import sqlalchemy

from benchmarks.inputs import BenchmarkUnavailableError
from tests.support.registry_servers import (
    find_postgres_programs,
    start_postgres_server,
    start_replica,
)
lazy from skillsd.bundle.names import SkillReference
lazy from skillsd.registry.database import Database
lazy from skillsd.registry.store import RegistryStore

SKILL_COUNT, VERSIONS_PER_SKILL = 1000, 10
VERSION_COUNT = SKILL_COUNT * VERSIONS_PER_SKILL
CLIENT_COUNT = 4
SAMPLE_SECONDS = 1.0


def run_benchmark(context):
    path = context.scratch_directory / "registry.sqlite"
    measure_database(context, "SQLite", str(path), f"sqlite:///{path}")
    if find_postgres_programs() is None:
        raise BenchmarkUnavailableError("PostgreSQL is not installed; put `initdb` on PATH")
    with start_postgres_server() as postgres:
        url = postgres.create_schema_url()
        measure_database(context, "PostgreSQL", url, url.replace("://", "+psycopg://"))


def insert_versions(sqlalchemy_url):
    """Fill the `versions` table directly, because publishing this many would take minutes."""
    rows = [
        {
            "name": f"skill-{index}",
            "version": f"1.{minor}",
            "digest": f"sha256:{sha256(f'{index}@{minor}'.encode()).hexdigest()}",
            "description": f"About skill-{index}",
            "deprecated": False,
            "deleted": False,
            "published_at": 0,
            "publisher": "benchmark",
        }
        for minor, index in itertools.product(range(VERSIONS_PER_SKILL), range(SKILL_COUNT))
    ]
    engine = sqlalchemy.create_engine(sqlalchemy_url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        table = sqlalchemy.Table("versions", sqlalchemy.MetaData(), autoload_with=connection)
        connection.execute(table.insert(), rows)


def measure_database(context, database_name, location, sqlalchemy_url):
    # Creating a token also creates the schema.
    arguments = ["registry", "token", "create", "benchmark", "--json", "--database", location]
    token = json.loads(context.make_cli_runner(*arguments, cwd=context.home)().stdout)["token"]
    insert_versions(sqlalchemy_url)
    rng = random.Random(0)
    references = [
        (f"skill-{rng.randrange(SKILL_COUNT)}", rng.choice([None, "1.3"])) for _ in range(5000)
    ]
    if context.can_measure_internal("embedded resolves"):
        with closing(Database(location)) as database:
            resolve = RegistryStore(database, "benchmark").resolve_release
            rate = measure_rate(resolve, list(itertools.starmap(SkillReference, references)))
        context.report_row(f"Resolves, embedded on {database_name}", VERSION_COUNT, rate, unit="/s")
    paths = ["/".join(filter(None, ("/skills", *reference))) for reference in references]
    with start_replica(location) as url, ThreadPoolExecutor(CLIENT_COUNT) as pool:
        rates = [
            sum(pool.map(lambda _: measure_client(url, token, paths), range(CLIENT_COUNT)))
            for _ in context.iter_runs()
        ]
    label = f"Resolves, {CLIENT_COUNT} HTTP clients and one replica on {database_name}"
    context.report_row(label, VERSION_COUNT, statistics.median(rates), unit="/s")


def measure_client(url, token, paths):
    """Return the requests per second of one HTTP connection that gets `paths` in a cycle."""

    def request_release(path):
        connection.request("GET", path, headers={"authorization": f"Bearer {token}"})
        assert b'"digest"' in connection.getresponse().read()

    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        return measure_rate(request_release, paths)


def measure_rate(function, arguments):
    """Return the calls per second of `function`, cycling through `arguments` after a warm-up."""
    function(arguments[0])
    start_time, call_count = time.perf_counter(), 0
    while (elapsed_seconds := time.perf_counter() - start_time) < SAMPLE_SECONDS:
        function(arguments[call_count % len(arguments)])
        call_count += 1
    return call_count / elapsed_seconds
