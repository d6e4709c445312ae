"""The skill trees that benchmarks run on, each created once per run."""

import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.environment import SHARED_DATA_DIRECTORY


class BenchmarkUnavailableError(Exception):
    """An exception that skips the rest of a benchmark. Its message is the reason."""


def require_shared_file(relative_path):
    """Return the path of a shared data file, or skip the benchmark if it is absent."""
    path = SHARED_DATA_DIRECTORY / relative_path
    if not path.exists():
        message = f"{path} does not exist; set SKILLSD_SHARED to the public data directory"
        raise BenchmarkUnavailableError(message)
    return path


def create_skill_directory(root, name, index):
    """Create a project skill's directory in `root`, appending `index` if `name` is in use."""
    directory = root / ".claude/skills" / name
    if directory.exists():
        directory = directory.with_name(f"{name}-{index}")
    directory.mkdir(parents=True)
    return directory


class InputTrees:
    """Skill directory trees shared by all benchmarks and workers. Copy one to modify it."""

    def __init__(self, directory):
        self._directory = directory

    def get_or_create(self, name, create_tree):
        """Return the tree `name`, first calling `create_tree(path)` if it does not exist."""
        path = self._directory / name
        if not path.exists():
            # A failure must not leave an incomplete tree under the final name.
            partial_path = self._directory / f"{name}.partial"
            shutil.rmtree(partial_path, ignore_errors=True)
            create_tree(partial_path)
            partial_path.rename(path)
        return path

    def get_generated_tree(self, skill_count, *options):
        """Return a git repository of `skill_count` skills. `options` configure the generator."""

        def generate_tree(path):
            generator = [sys.executable, Path(__file__).with_name("generate_tree.py")]
            subprocess.run([*generator, path, "--skills", str(skill_count), *options], check=True)

        return self.get_or_create("-".join(["tree", str(skill_count), *options]), generate_tree)

    def get_corpus(self):
        """Return a directory of the public skill corpus, in its original directory layout."""

        def extract_corpus(path):
            with tarfile.open(require_shared_file("corpus/skills.tar.xz")) as archive:
                archive.extractall(path, filter="data")

        return self.get_or_create("corpus", extract_corpus)

    def get_corpus_tree(self):
        """Return a git repository with every public SKILL.md installed as a project skill."""

        def install_corpus(root):
            for index, path in enumerate(sorted(self.get_corpus().rglob("SKILL.md"))):
                shutil.copy(path, create_skill_directory(root, path.parent.name, index))
            subprocess.run(["git", "init", "-q", root], check=True)

        return self.get_or_create("corpus-tree", install_corpus)
