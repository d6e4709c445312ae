"""Splits a program's arguments into options and operands, as getopt does."""

from collections.abc import Collection
from typing import NamedTuple


class ParsedArguments(NamedTuple):
    #: `(name, value)` pairs. A name is one short or long option; a missing value is empty.
    options: list[tuple[str, str]]
    operands: list[str]
    #: Values that follow an operand. A program that stops parsing options there opens them.
    values_after_operand: list[str]


def parse_arguments(arguments: list[str], value_options: Collection[str]) -> ParsedArguments:
    """Split `arguments` into options and operands.

    `value_options` are the options that accept a value, such as `-e` and `--regexp`.
    """
    parsed, remaining = ParsedArguments([], [], []), arguments[::-1]
    while remaining:
        argument = remaining.pop()
        if argument == "--":
            parsed.operands.extend(reversed(remaining))
            break
        if argument == "-" or not argument.startswith("-"):
            parsed.operands.append(argument)
            continue
        if argument.startswith("--"):
            name, attached_text, value = argument.partition("=")
        else:
            short_options = [f"-{letter}" for letter in argument[1:]]
            last_index = next(
                (index for index, option in enumerate(short_options) if option in value_options),
                len(short_options) - 1,
            )
            parsed.options.extend((option, "") for option in short_options[:last_index])
            name, value = short_options[last_index], argument[last_index + 2 :]
            attached_text = value
        # BSD's `--context` has an optional value.
        if (
            name in value_options
            and not attached_text
            and remaining
            and (name != "--context" or remaining[-1].isdigit())
        ):
            value = remaining.pop()
            if parsed.operands:
                parsed.values_after_operand.append(value)
        parsed.options.append((name, value))
    return parsed
