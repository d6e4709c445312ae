"""Tests that commands, options, error codes, rules and environment variables match snapshots."""

import json

import click

from tests.surface import internals
from tests.surface.snapshot import assert_snapshot


def describe_command(command, path, parent_context=None):
    """Yield the subcommands and parameters of `command`, without their Python names."""
    yield path
    context = click.Context(command, parent_context, **command.context_settings)
    parameters = command.get_params(context)
    arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
    for parameter in parameters:
        if parameter in arguments:
            name = f"argument {arguments.index(parameter)}"
        else:
            name = "/".join(sorted(parameter.opts) + parameter.secondary_opts)
        yield f"{path}: {name} {describe_parameter(parameter)}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            subcommand = command.get_command(context, name)
            yield from describe_command(subcommand, f"{path} {name}", context)


def describe_parameter(parameter):
    info = parameter.to_info_dict()
    properties = ["flag" if info.get("is_flag") else info["type"]["param_type"].lower()]
    properties += [key for key in ("required", "multiple", "hidden") if info.get(key)]
    if info["nargs"] != 1:
        properties.append(f"nargs={info['nargs']}")
    for source, keys in ((info["type"], ("choices", "min", "max")), (info, ("default", "envvar"))):
        properties += [
            f"{key}={json.dumps(source[key])}" for key in keys if source.get(key) is not None
        ]
    return " ".join(properties)


def test_cli_commands_match_snapshot():
    assert_snapshot("cli", describe_command(internals.get_root_command(), "skillsd"))


def test_error_codes_match_snapshot():
    assert_snapshot("error_codes", internals.collect_error_codes())


def test_rule_names_match_snapshot():
    severities = internals.get_rule_severities()
    assert_snapshot("rules", (f"{name}: {severity}" for name, severity in severities.items()))


def test_environment_variables_match_snapshot():
    assert_snapshot("environment_variables", internals.collect_environment_variables())
