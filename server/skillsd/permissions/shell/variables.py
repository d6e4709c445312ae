"""Estimates the values of shell variables. The estimates may only restrict a script."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product

from skillsd.permissions.shell.words import Word

_REFERENCE_PATTERN = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_VALUE_COUNT_LIMIT = 16
_VALUE_LENGTH_LIMIT = 1024

type Values = Mapping[str, Sequence[str]]


def collect_values(assignments: Iterable[str], loop_words: Sequence[Word]) -> Values:
    """Return the values of each variable. A name without `=` in `assignments` is a loop's."""
    values_by_name: dict[str, list[str]] = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if name.endswith("+"):
            name, value = name[:-1], f"${{{name[:-1]}}}{value}"
        texts = [value] if separator else [word.text for word in loop_words[:_VALUE_COUNT_LIMIT]]
        new_values = [
            word.text
            for text in texts
            for [word] in iter_substitutions([Word(text, is_dynamic=True)], values_by_name)
            if len(word.text) <= _VALUE_LENGTH_LIMIT
        ]
        values = [*values_by_name.get(name, ()), *(new_values or texts)]
        values_by_name[name] = values[-_VALUE_COUNT_LIMIT:]
    return values_by_name


def iter_substitutions(words: Sequence[Word], values: Values) -> Iterator[list[Word]]:
    """Yield `words` with each combination of the `values` that they refer to, if there are any."""
    referenced_names = (
        match[1] or match[2]
        for word in words
        if word.is_dynamic
        for match in _REFERENCE_PATTERN.finditer(word.text)
    )
    if names := [name for name in dict.fromkeys(referenced_names) if name in values]:
        for combination in islice(product(*map(values.__getitem__, names)), _VALUE_COUNT_LIMIT):
            value_by_name = dict(zip(names, combination, strict=True))
            yield [substitute_variables(word, value_by_name) for word in words]


def substitute_variables(word: Word, value_by_name: Mapping[str, str]) -> Word:
    """Return `word` with each reference to a variable of `value_by_name` replaced."""
    if not word.is_dynamic or len(word.text) > _VALUE_LENGTH_LIMIT:
        return word
    text = _REFERENCE_PATTERN.sub(
        lambda match: value_by_name.get(match[1] or match[2], match[0]), word.text
    )
    return word._replace(text=text)


def select_inherited_variables(source: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables of `environment` that the script `source` reads and cannot set."""
    names = {match[1] or match[2] for match in _REFERENCE_PATTERN.finditer(source)}
    names -= {"_", *re.findall(r"\w+", _REFERENCE_PATTERN.sub(" ", source))}
    return {name: environment[name] for name in names if name in environment}
