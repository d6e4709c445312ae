"""Tests that `scan_skill_file` rejects at most one in 500 public skills."""

from skillsd.format.document import parse_document_bytes
from skillsd.scanner.files import scan_skill_file


def test_scan_public_skills_rejects_at_most_one_in_500(corpus):
    paths = [path for path in corpus.rglob("*.md") if not path.name.upper().startswith("LICEN")]
    rejected_paths = {
        finding.path
        for path in paths
        for finding in scan_skill_file(str(path), parse_document_bytes(path.read_bytes()))
        if finding.severity == "error"
    }
    assert len(paths) > 3000
    assert len(rejected_paths) <= len(paths) / 500, rejected_paths
