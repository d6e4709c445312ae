"""The `accept` command."""

import click

from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import complete_skill_name, json_option


@click.command("accept")
@click.argument("name", shell_complete=complete_skill_name)
@click.option("--reason", default="", metavar="TEXT", help="Why the findings are harmless.")
@click.option("--revoke", is_flag=True, help="Delete the exception.")
@json_option
def accept_skill(name: str, reason: str, revoke: bool, as_json: bool) -> None:
    """Share a reviewed exception to the security scan with your team.

    It is recorded in skillsd.toml for the installed content of the skill or plugin NAME, and
    applies only where the project is trusted.
    """
    report = Host().accept(name, reason=reason, revoke=revoke)
    if as_json:
        output.print_json(report.to_json())
    elif revoke:
        output.print_text(f"Deleted the exception for {name} from {report.path}")
    else:
        output.print_text(f"Recorded an exception for {name} ({report.digest}) in {report.path}")
        for finding in report.findings:
            output.print_text(f"  {finding.path}:{finding.line}: {finding.rule}")
