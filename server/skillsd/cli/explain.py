"""The `explain` and `doctor` commands."""

import os

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import add_workspace_options, complete_skill_name
from skillsd.clients.status import describe_skill_by_client, list_client_statuses
lazy from skillsd.api.doctor import DoctorReport
lazy from skillsd.api.explain import InvocationAccess

_USE_FORMAT = "{at}: invoked by the {actor} ({reason}), about {tokens:,} tokens"


@click.command("explain")
@click.argument("name", shell_complete=complete_skill_name)
@add_workspace_options
def explain_skill(host: Host, files: tuple[str, ...], as_json: bool, name: str) -> None:
    """Show the state and effects of the skill NAME, or why it was not loaded."""
    explanation = host.explain(name, files)
    client_views = describe_skill_by_client(host.get_snapshot(files), explanation.skill.name)
    if as_json:
        clients = [{"client": client, "view": view} for client, view in client_views.items()]
        output.print_json(explanation.to_json() | {"clients": clients})
        return
    skill, tokens = explanation.skill, explanation.tokens
    command_lines = [
        f"line {report.line}: {report.command}\n  {report.verdict}: {report.reason}"
        for report in explanation.commands
    ]
    output.print_fields(
        [
            ("Skill", f"/{skill.name} {skill.argument_hint}"),
            ("Description", skill.description),
            ("State", skill.state),
            ("From", f"{skill.path} ({skill.scope})"),
            ("Aliases", ", ".join(explanation.aliases)),
            ("Shadows", explanation.shadows),
            ("User", _format_access(explanation.user)),
            ("Model", _format_access(explanation.model)),
            ("Forks to", explanation.agent),
            ("Grants", ", ".join(explanation.allowed_tools)),
            ("Runs", command_lines),
            ("Tokens", f"about {tokens['listing']:,} when listed, {tokens['body']:,} in its body"),
            ("Clients", [f"{client}: {view}" for client, view in client_views.items()]),
            ("Used", list(map(_format_use, explanation.recent_uses))),
            ("Findings", [str(finding) for finding in explanation.findings]),
            ("Notes", explanation.notes),
        ]
    )


def _format_use(use: dict[str, object]) -> str:
    return _USE_FORMAT.format_map(use) + (f", in {use['client']}" if "client" in use else "")


def _format_access(access: InvocationAccess) -> str:
    return f"{'may' if access.allowed else 'may not'} invoke the skill. {access.reason}".rstrip()


@click.command("doctor")
@add_workspace_options
def report_configuration(host: Host, files: tuple[str, ...], as_json: bool) -> int:
    """Show the configuration and missing components. Exit with code 1 on a load failure."""
    report = host.doctor(files)
    statuses = list_client_statuses(host.get_snapshot(files))
    if as_json:
        output.print_json(report.to_json() | {"clients": [status.to_json() for status in statuses]})
    else:
        _print_doctor_report(report, list(map(str, statuses)))
    return 1 if report.problems else 0


def _print_doctor_report(report: DoctorReport, client_lines: list[str]) -> None:
    locations = [
        f"{scope:<11}{skill_count if exists else '-':>6}  {path}"
        for path, scope, exists, skill_count in report.locations
    ]
    config_paths = [
        path if os.path.exists(path) else f"{path} (absent)" for path in report.config_paths
    ]
    output.print_fields(
        [
            ("Version", report.version),
            ("Project", report.project_root),
            ("Trust", "trusted" if report.trusted else "not trusted: run `skillsd trust`"),
            ("Locations", locations),
            ("Plugins", [f"{plugin}: {state}" for plugin, state in report.plugin_states.items()]),
            ("Settings", report.settings_paths or "none"),
            ("Config", config_paths),
            ("Data", report.data_directory),
            ("Cache", report.cache_directory),
            *((name, path or "missing: install it") for name, path in report.program_paths.items()),
            ("Model", report.model.detail),
            ("Sandbox", report.sandbox.detail),
            ("Embeddings", report.embeddings.detail),
            ("Clients", client_lines),
            ("Restrictions", report.restrictions),
            ("Problems", [str(problem) for problem in report.problems] or "none"),
        ]
    )
