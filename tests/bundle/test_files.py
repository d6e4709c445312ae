"""Tests of `compute_digest`, `validate_bundle`, `select_text_files` and `get_file_exclusion`."""

from hashlib import sha256

import pytest

from skillsd.bundle.files import BundleFile, compute_digest, select_text_files, validate_bundle
from skillsd.bundle.private_files import get_file_exclusion
from tests.support.builders import expect_error

SKILL_FILES = {"SKILL.md": BundleFile(b"Go.\n")}


def test_digest_two_files_matches_documented_algorithm():
    files = {"run.sh": BundleFile(b"true\n", True), **SKILL_FILES}
    skill_hash, script_hash = sha256(b"Go.\n").hexdigest(), sha256(b"true\n").hexdigest()
    manifest = f"{skill_hash} - SKILL.md\n{script_hash} x run.sh\n"
    assert compute_digest(files) == f"sha256:{sha256(manifest.encode()).hexdigest()}"


def test_digest_path_content_or_executable_bit_changed_differs():
    variants = [
        {"a": BundleFile(b"x")},
        {"b": BundleFile(b"x")},
        {"a": BundleFile(b"y")},
        {"a": BundleFile(b"x", True)},
    ]
    assert len({compute_digest(SKILL_FILES | variant) for variant in variants}) == 4


@pytest.mark.parametrize(
    "paths",
    [
        ["../x"],
        ["/etc/x"],
        ["a//b"],
        ["a/./b"],
        ["a\\..\\b"],
        [".git/hooks/x"],
        ["a/.GIT./config"],
        ["a\nb"],
        ["a\udcffb"],
        ["a\u202etxt.sh"],
        ["x" * 256],
        ["__pycache__/a.pyc"],
        ["skill.md"],
        ["Docs/a", "docs/b"],
        ["a", "a/b"],
        ["a/b", "a"],
        ["caf\u00e9", "cafe\u0301"],
    ],
)
def test_validate_bundle_path_unsafe_on_any_platform_raises(paths):
    with expect_error("unsafe-path"):
        validate_bundle(SKILL_FILES | dict.fromkeys(paths, BundleFile(b"")))


def test_select_text_files_mixed_files_drops_scripts_binaries_and_executable_bits():
    text_files = {
        "notes.md": BundleFile(b"# Notes"),
        "data.json": BundleFile("{'é'}".encode()),
        **SKILL_FILES,
    }
    excluded_files = {
        "a.py": BundleFile(b"pass"),
        "B.MJS": BundleFile(b""),
        "tool": BundleFile(b"#!/bin/sh"),
        "marked": BundleFile(b"true", True),
        "logo.png": BundleFile(b"\x89PNG"),
        "blob.txt": BundleFile(b"a\0b"),
    }
    files = text_files | excluded_files | {"notes.md": BundleFile(b"# Notes", True)}
    assert select_text_files(files) == text_files


@pytest.mark.parametrize(
    "path",
    [
        ".env",
        "a/.env.production",
        "prod.env",
        ".ENV",
        "id_rsa",
        ".aws/config",
        "a/tls.key",
        ".npmrc",
        ".env.js",
        "CLAUDE.local.md",
    ],
)
def test_get_file_exclusion_private_name_returns_reason(path):
    assert get_file_exclusion(path)


@pytest.mark.parametrize(
    "path", [".env.example", "id_rsa.pub", "secrets.md", "environment.py", "tokens.json", "keys.md"]
)
def test_get_file_exclusion_public_name_returns_none(path):
    assert get_file_exclusion(path) is None
