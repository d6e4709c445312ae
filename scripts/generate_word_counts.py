"""Regenerates the shipped table of word counts from an unpacked corpus of public skills.

    python -m scripts.generate_word_counts CORPUS_DIRECTORY

CORPUS_DIRECTORY has one subdirectory for each repository. Only totals are written.
"""

import argparse
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from skillsd.format.document import parse_document_bytes
from skillsd.trigger.idf import COUNTS_PATH
from skillsd.trigger.tokenizer import Token, split_chunks, tokenize_chunk

#: A stem in fewer repositories is specific to their skills, and not general vocabulary.
MIN_REPOSITORY_COUNT = 3
MIN_REPETITION_COUNT = 3
MAX_BODY_LENGTH = 4000

_tokenize_chunk_cached = cache(tokenize_chunk)


def list_repositories(corpus_directory: Path) -> list[Path]:
    return sorted(filter(Path.is_dir, corpus_directory.iterdir()))


def iter_skill_texts(repositories: list[Path]) -> Iterator[tuple[Path, str, str]]:
    """Yield the repository, description and start of the body of each distinct skill."""
    seen_descriptions = set()
    for repository in repositories:
        for path in sorted(repository.rglob("*.md")):
            document = parse_document_bytes(path.read_bytes())
            description = document.get_text("description")
            if description and description not in seen_descriptions:
                seen_descriptions.add(description)
                yield repository, description, document.body_text[:MAX_BODY_LENGTH]


def list_ascii_tokens(text: str) -> list[Token]:
    tokens = (token for chunk in split_chunks(text) for token in _tokenize_chunk_cached(chunk))
    return [token for token in tokens if token.stem.isascii()]


def format_comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text, 98, break_on_hyphens=False)]


def format_table(corpus_directory: Path) -> str:
    """Return the text of the word count table for the skills in `corpus_directory`."""
    repositories = list_repositories(corpus_directory)
    skill_count, repositories_by_stem = 0, defaultdict(set)
    stem_counts, repeated_counts = Counter[str](), Counter[str]()
    for repository, description, body in iter_skill_texts(repositories):
        skill_count += 1
        tokens = list_ascii_tokens(f"{description} {body}")
        for stem, count in Counter(token.stem for token in tokens).items():
            stem_counts[stem] += 1
            repeated_counts[stem] += count >= MIN_REPETITION_COUNT
            repositories_by_stem[stem].add(repository)
    stems_by_counts = defaultdict(list)
    for stem, count in sorted(stem_counts.items()):
        if len(repositories_by_stem[stem]) >= MIN_REPOSITORY_COUNT and not stem.isdigit():
            stems_by_counts[count, repeated_counts[stem]].append(stem)
    header = format_comment(
        "In how many public skills each stem occurs. The first line is the number of skills. Each "
        f"other has that count, the count of skills with {MIN_REPETITION_COUNT} or more "
        "occurrences, and the stems. Written by scripts/generate_word_counts.py from these GitHub "
        "repositories (MIT and Apache-2.0): "
        + ", ".join(repository.name.replace("+", "/") for repository in repositories)
    )
    rows = [
        f"{count} {repeated_count} {' '.join(stems)}"
        for (count, repeated_count), stems in sorted(stems_by_counts.items(), reverse=True)
    ]
    return "\n".join([*header, str(skill_count), *rows, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the table of word counts.")
    parser.add_argument("corpus_directory", type=Path)
    Path(COUNTS_PATH).write_text(format_table(parser.parse_args().corpus_directory), "utf-8")


if __name__ == "__main__":
    main()
