"""The implementations of `list` and `render`. Importing click would add a quarter to their time."""

from collections.abc import Sequence

from skillsd.cli import output
lazy from skillsd.api.host import Host
lazy from skillsd.api.skills import join_invocation, list_skills_and_problems
lazy from skillsd.api.types import Actor, SkillInfo

_MAX_DISPLAYED_PROBLEMS = 20


def run_direct_command(arguments: list[str]) -> bool:
    """Run `list` or `render` if `--json` is its only option. Return whether it was run."""
    operands = [argument for argument in arguments[1:] if argument != "--json"]
    if any(operand.startswith("-") for operand in operands):
        return False
    as_json = "--json" in arguments
    if arguments[:1] == ["list"] and not operands:
        print_skill_list(Host(), (), as_json, None)
    elif arguments[:1] == ["render"] and operands:
        print_rendered_skill(Host(), operands, (), as_json, "user", preview=False)
    else:
        return False
    return True


def print_skill_list(host: Host, files: Sequence[str], as_json: bool, actor: Actor | None) -> None:
    skills, problems = list_skills_and_problems(host.workspace, actor, files)
    if as_json:
        output.print_json([skill._asdict() for skill in skills])
    else:
        rows = [
            (
                skill.name,
                skill.scope,
                _format_state(skill),
                str(skill.uses),
                skill.description or skill.reason,
            )
            for skill in skills
        ]
        output.print_table(("Name", "Scope", "State", "Uses", "Description"), rows)
    for problem in problems[:_MAX_DISPLAYED_PROBLEMS]:
        output.print_warning(problem)
    if len(problems) > _MAX_DISPLAYED_PROBLEMS:
        output.print_warning(
            f"{len(problems) - _MAX_DISPLAYED_PROBLEMS} more problems are omitted. "
            "Run `skillsd doctor` to list them."
        )


def _format_state(skill: SkillInfo) -> str:
    """Return the state of `skill` or, if it is active but restricted, who may invoke it."""
    if skill.state != "active" or (skill.user_invocable and skill.model_invocable):
        return skill.state
    return (
        "user only" if skill.user_invocable else "model only" if skill.model_invocable else "nobody"
    )


def print_rendered_skill(
    host: Host,
    invocation: Sequence[str],
    files: Sequence[str],
    as_json: bool,
    actor: Actor,
    preview: bool,
) -> None:
    invocation_text = join_invocation(invocation)
    if preview:
        rendered = host.preview(invocation_text, actor=actor, files=files)
    else:
        ask = output.ask_question if output.is_interactive() else None
        rendered = host.render_blocking(invocation_text, actor=actor, files=files, ask=ask)
    if as_json:
        output.print_json(rendered.to_json())
        return
    output.print_text(rendered.text_with_attachments)
    for note in rendered.notes:
        output.print_to_stderr(f"note: {note}")
    if rendered.agent:
        output.print_to_stderr(
            f"note: Skill `{rendered.name}` is a task for a separate `{rendered.agent}` agent. "
            "Run the skill with `skillsd run`."
        )
