"""Pinned runs: an entrypoint's skills, resolved once and pinned for the duration of a run."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import msgspec

from skillsd.bundle.audit import audit_bundle, make_dangerous_skill_error
from skillsd.bundle.files import write_bundle
from skillsd.bundle.names import SkillReference, create_reference, parse_reference
from skillsd.errors import ErrorCode, Problem, SkillsdError
from skillsd.install.install_state import is_digest_accepted
from skillsd.registry.models import Registry, Release
from skillsd.registry.resolver import RegistryResolver
from skillsd.settings.config import Config, ConfigFile, read_table
from skillsd.spelling import format_suggestion
from skillsd.system import directories
from skillsd.system.files import write_file_atomically
from skillsd.system.json_store import check_format_version, read_object
from skillsd.system.log import log_debug

FORMAT_VERSION = 1
#: The lifetime of a pin after its run crashes. A live run renews it three times per lifetime.
PIN_TTL_SECONDS = 120.0


class Entrypoint(NamedTuple):
    skills: tuple[str, ...] = ()
    #: None when the entrypoint does not restrict the tools.
    tools: tuple[str, ...] | None = None


class Pin(msgspec.Struct, frozen=True):
    name: str
    version: str
    digest: str


class RunRecord(msgspec.Struct):
    """The stored data that is required to replay a run."""

    version: int
    entrypoint: str
    tools: tuple[str, ...] | None
    registry: str | None
    skills: list[Pin]


class PinnedRun(NamedTuple):
    #: Pass this as `replay` to get the same digests again.
    id: str
    entrypoint: str
    #: Contains one directory for each skill, until the run ends.
    directory: str
    tools: tuple[str, ...] | None
    skills: list[Pin]


def read_entrypoint(config: Config, name: str) -> Entrypoint:
    """Return the table `[entrypoints.<name>]` of the project's configuration."""
    file = config.project
    if file.problem:
        raise SkillsdError(ErrorCode.INVALID_SETTINGS, str(file.problem))
    tables = file.tables.get("entrypoints")
    if not isinstance(tables, dict) or name not in tables:
        hint = format_suggestion(name, tables) if isinstance(tables, dict) else ""
        raise SkillsdError(
            ErrorCode.UNKNOWN_ENTRYPOINT, f"{file.path} has no [entrypoints.{name}] table.{hint}"
        )
    table_name = f"entrypoints.{name}"
    return Entrypoint(
        **read_table(ConfigFile(file.path, {table_name: tables[name]}), table_name, Entrypoint)
    )


@contextmanager
def open_pinned_run(
    config: Config,
    entrypoint: str | None = None,
    *,
    replay: str | None = None,
    warn: Callable[[str], None] = lambda message: None,
    pin_seconds: float = PIN_TTL_SECONDS,
) -> Iterator[PinnedRun]:
    """Yield a run of `entrypoint`, with its skills pinned and written to a temporary directory.

    `replay` is the ID of an earlier run, whose skills and tools are used instead.
    """
    if entrypoint and replay:
        message = (
            f"Pass either `entrypoint` ({entrypoint}) or `replay` ({replay}), not both. "
            "A replay uses the entrypoint of the recorded run."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if not config.trusted:
        message = (
            f"Cannot run `{replay or entrypoint or 'main'}`: its skills may run commands, "
            "and this project is not trusted. Run `skillsd trust`."
        )
        raise SkillsdError(ErrorCode.PERMISSION_DENIED, message)
    replayed_record = _read_record(replay) if replay else None
    if replayed_record:
        name, tools, server_url = (
            replayed_record.entrypoint,
            replayed_record.tools,
            replayed_record.registry,
        )
        references = [create_reference(pin.name, pin.version) for pin in replayed_record.skills]
    else:
        name, server_url = entrypoint or "main", None
        specifiers, tools = read_entrypoint(config, name)
        references = _parse_references(specifiers, f"{config.project.path}: [entrypoints.{name}]")
    run_id = os.urandom(8).hex()
    with (
        closing(RegistryResolver(config, warn)) as registries,
        _hold_pins(
            registry := registries.open_registry(server_url), run_id, references, pin_seconds, warn
        ) as releases,
        tempfile.TemporaryDirectory(prefix="skillsd-run-") as directory,
    ):
        pins = [Pin(release.name, release.version, release.digest) for release in releases]
        if replayed_record and pins != replayed_record.skills:
            mismatches = " ".join(
                f"{pin.name}@{pin.version} has digest {pin.digest}; expected {recorded_pin.digest}."
                for pin, recorded_pin in zip(pins, replayed_record.skills, strict=True)
                if pin != recorded_pin
            )
            message = f"Cannot replay run {replay}: {mismatches}"
            raise SkillsdError(ErrorCode.DIGEST_MISMATCH, message)
        for pin in pins:
            _write_pinned_skill(registry, pin, directory)
        record = RunRecord(FORMAT_VERSION, name, tools, registries.get_server_url(server_url), pins)
        write_file_atomically(_get_record_path(run_id), msgspec.json.encode(record))
        log_debug("entrypoint.started", run=run_id, name=name, skill_count=len(pins), replay=replay)
        yield PinnedRun(run_id, name, os.path.realpath(directory), tools, pins)


def _parse_references(specifiers: Sequence[str], location: str) -> list[SkillReference]:
    """Parse `specifiers` into one reference per skill. `location` prefixes error messages."""
    references_by_name: dict[str, SkillReference] = {}
    for specifier in specifiers:
        try:
            reference = parse_reference(specifier.strip())
        except SkillsdError as error:
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, f"{location}: {error}") from None
        if (
            existing_reference := references_by_name.setdefault(reference.name, reference)
        ) != reference:
            message = (
                f"{location} lists both {existing_reference} and {reference}. "
                "Remove either reference."
            )
            raise SkillsdError(ErrorCode.INVALID_SETTINGS, message)
    return list(references_by_name.values())


@contextmanager
def _hold_pins(
    registry: Registry,
    run_id: str,
    references: Sequence[SkillReference],
    ttl_seconds: float,
    warn: Callable[[str], None],
) -> Iterator[list[Release]]:
    """Pin `references` for `run_id`, yield their releases, and renew the pins until exit.

    If the registry is unavailable or rejects the token, call `warn` and continue without pins.
    """
    try:
        releases = registry.pin_releases(run_id, references, ttl_seconds)
    except SkillsdError as error:
        if error.code not in (ErrorCode.REGISTRY_UNAVAILABLE, ErrorCode.UNAUTHORIZED):
            raise
        releases = [registry.resolve_release(reference) for reference in references]
        warn(f"{error} Run {run_id} uses a local copy of its skills, but has not pinned them.")
    finished = threading.Event()

    def renew_pins() -> None:
        while not finished.wait(ttl_seconds / 3):
            try:
                registry.pin_releases(
                    run_id, [release.reference for release in releases], ttl_seconds
                )
            except SkillsdError as error:
                # The run already has its files, and the next attempt may succeed.
                log_debug("entrypoint.renewal_failed", run=run_id, code=error.code)

    renewal_thread = threading.Thread(target=renew_pins, daemon=True)
    renewal_thread.start()
    try:
        yield releases
    finally:
        finished.set()
        renewal_thread.join()
        with suppress(SkillsdError):  # on failure, the pins expire
            registry.unpin_releases(run_id)


def _write_pinned_skill(registry: Registry, pin: Pin, directory: str) -> None:
    """Download and audit the skill of `pin`, and write it to a subdirectory of `directory`."""
    files = registry.read_bundle(pin.digest)
    if (audit := audit_bundle(files)).blocking_findings and not is_digest_accepted(pin.digest):
        reference = f"{pin.name}@{pin.version}"
        remediation = (
            "If you have reviewed the skill and trust it, run: skillsd install --allow-dangerous "
            f"{reference}"
        )
        raise make_dangerous_skill_error(reference, audit, remediation)
    write_bundle(files, os.path.join(directory, pin.name))


def _get_record_path(run_id: str) -> str:
    return os.path.join(directories.get_data_directory(), "runs", f"{run_id}.json")


def _read_record(run_id: str) -> RunRecord:
    path = _get_record_path(run_id)
    if not re.fullmatch(r"[0-9a-f]{16}", run_id) or not os.path.lexists(path):
        raise SkillsdError(
            ErrorCode.UNKNOWN_RUN,
            f"No run with the ID {run_id[:100]} was started on this machine. "
            "Pass the 16-digit hexadecimal ID of an earlier run.",
        )
    document = read_object(path)
    remediation = "Restore the file, or start a new run."
    if isinstance(document, Problem):
        message = f"The record of run {run_id} is corrupt. {document} {remediation}"
        raise SkillsdError(ErrorCode.NEWER_FORMAT, message)
    check_format_version(path, document, FORMAT_VERSION)
    if document and (version := document.get("version")) != FORMAT_VERSION:
        message = (
            f"The run record {path} is corrupt: `version` must be {FORMAT_VERSION}; "
            f"got {version!r}. {remediation}"
        )
        raise SkillsdError(ErrorCode.NEWER_FORMAT, message)
    try:
        return msgspec.convert(document, RunRecord)
    except msgspec.ValidationError as error:
        message = f"The run record {path} is corrupt: {error}. {remediation}"
        raise SkillsdError(ErrorCode.UNKNOWN_RUN, message) from None
