"""Typo detection for keys, names and values."""

from collections.abc import Iterable
lazy from difflib import get_close_matches

_MAX_DISTANCE = 2
_LONG_WORD_LENGTH = 10


def suggest_correction(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice within one edit of `word` (two if it is long), ignoring case, or None."""
    word = word.lower()
    letters = set(word)
    # Two edits add or remove at most four distinct letters, which excludes most choices cheaply.
    distances = [
        (compute_edit_distance(word, choice.lower()), choice)
        for choice in choices
        if abs(len(choice) - len(word)) <= _MAX_DISTANCE
        and len(letters.symmetric_difference(choice.lower())) <= 4
    ]
    distance, choice = min(distances, default=(_MAX_DISTANCE + 1, ""))
    allows_two_edits = len(word) >= _LONG_WORD_LENGTH and choice.lower() not in word
    return choice if distance <= (2 if allows_two_edits else 1) else None


def find_similar_name(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice most similar to `word`, ignoring case.

    This is looser than `suggest_correction`, so use it only for hints that change no behaviour.
    """
    choice_by_folded_name = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word[:200].casefold(), choice_by_folded_name, n=1, cutoff=0.75)
    return choice_by_folded_name[matches[0]] if matches else None


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a "Did you mean" sentence to append to a message, or "" if no choice is similar."""
    choice = find_similar_name(word, choices)
    return f" Did you mean `{choice}`?" if choice else ""


def compute_edit_distance(first: str, second: str, limit: int = _MAX_DISTANCE) -> int:
    """Count the insertions, deletions, substitutions and transpositions from `first` to `second`.

    The result is inexact if it exceeds `limit`.
    """
    if first == second:
        return 0
    if limit == 0 or abs(len(first) - len(second)) > limit:
        return _MAX_DISTANCE + 1
    pairs = enumerate(zip(first, second, strict=False))
    shortest = min(len(first), len(second))
    prefix_length = next((index for index, (left, right) in pairs if left != right), shortest)
    first, second = first[prefix_length:], second[prefix_length:]
    remainders = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[1::-1] == second[:2]:
        remainders.append((first[2:], second[2:]))
    return 1 + min(compute_edit_distance(*pair, limit - 1) for pair in remainders)
