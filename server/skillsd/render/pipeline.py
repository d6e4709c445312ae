"""The render pipeline, as a generator of steps that blocking and asynchronous callers share."""

from collections.abc import Callable

from skillsd.catalog.snapshot import Snapshot
from skillsd.format.document import Document
from skillsd.permissions.approval import (
    UNTRUSTED_DECISION,
    Question,
    require_approval,
    resolve_decision,
)
from skillsd.permissions.steps import Steps
from skillsd.render.attachments import read_attachment
from skillsd.render.plan import RenderPlan, RenderRequest
from skillsd.render.result import Attachment, Rendered
from skillsd.settings.trust import grant_trust
lazy from skillsd.render import commands
lazy from skillsd.render.skill_guards import apply_guards


def make_plan(
    snapshot: Snapshot, request: RenderRequest, unsaved_document: Document | None = None
) -> RenderPlan:
    """Return the `RenderPlan` for `request`. `unsaved_document` overrides the skill's file."""
    skill = snapshot.resolve_skill(request.name, request.actor)
    document = unsaved_document or skill.load_document()
    # The file may have changed since discovery, so check the document that will be rendered.
    snapshot.check_invocable(skill, request.actor, skill.extract_metadata(document))
    return RenderPlan(snapshot, skill, document, request)


def preview_plan(plan: RenderPlan) -> Rendered:
    """Render `plan` without running commands, prompting the user or reading attachments."""
    plan.notes += [
        f"{path} would be attached; {decision.verdict}: {decision.reason}."
        for path, decision in plan.attachments
    ]
    return plan.build_result(plan.format_unexecuted_commands(), [], [])


def create_render_steps(
    snapshot: Snapshot,
    request: RenderRequest,
    refresh_snapshot: Callable[[], Snapshot] | None = None,
) -> Steps[Rendered]:
    """Render `request`, yielding each question and process batch, and return the result.

    The user is prompted to trust the project only if `refresh_snapshot` is provided.
    """
    plan = make_plan(snapshot, request)
    requester = f"/{plan.skill.name}"
    requires_trust = any(command.decision is UNTRUSTED_DECISION for command in plan.commands)
    if requires_trust and refresh_snapshot and request.actor == "user":
        root = plan.skill.location.untrusted_root
        if (yield Question("trust", root, requester, UNTRUSTED_DECISION)) == "always":
            grant_trust(root)
            plan = make_plan(refresh_snapshot(), request)
    # A denial ends the invocation before any hook runs or any question is asked.
    questions = _list_questions(plan, requester)
    denials = [question for question in questions if question.decision.verdict == "deny"]
    yield from _require_approvals(plan, denials)
    if request.hooks or _has_configured_hooks(plan.snapshot):
        yield from apply_guards(plan)
        # Only a hook can have denied a command at this point, and the skill loads without it.
        questions = _list_questions(plan, requester)
        questions = [question for question in questions if question.decision.verdict != "deny"]
    yield from _require_approvals(plan, questions)
    attachments = yield from _read_attachments(plan, requester)
    if not plan.commands:
        return plan.build_result([], attachments, [])
    skipped_verdicts = ("ask", "deny") if request.is_unattended else ("deny",)
    permitted_commands = [
        command for command in plan.commands if command.decision.verdict not in skipped_verdicts
    ]
    shell, output_files = plan.create_shell(), list[str]()
    process_results = yield commands.start_commands(
        shell, permitted_commands, plan.values.variables
    )
    command_outputs = iter(
        commands.collect_outputs(
            shell, permitted_commands, process_results, plan.skill.path, output_files
        )
    )
    outputs = [
        f"[not run: {decision.reason}]"
        if decision.verdict in skipped_verdicts
        else next(command_outputs)
        for _, _, decision in plan.commands
    ]
    return plan.build_result(outputs, attachments, output_files)


def _has_configured_hooks(snapshot: Snapshot) -> bool:
    return bool(snapshot.settings.get_values("hooks")) or any(
        components.hook_sources or components.portable_hooks
        for components in snapshot.catalog.search_paths.plugins.components
    )


def _list_questions(plan: RenderPlan, requester: str) -> list[Question]:
    """Return a question for the invocation and for each distinct command, whatever its verdict."""
    invocation = f"{requester} {plan.values.raw_arguments}".rstrip()
    actor_label = "The model" if plan.request.actor == "model" else "The user"
    questions: dict[tuple[str, str], Question] = {}
    for line, bound_command, decision in () if plan.request.is_unattended else plan.commands:
        question = Question(
            "command", bound_command.display_text, requester, decision, f"{plan.skill.path}:{line}"
        )
        questions.setdefault((bound_command.display_text, decision.verdict), question)
    return [
        Question("tool", invocation, actor_label, plan.invocation_decision),
        *questions.values(),
    ]


def _require_approvals(plan: RenderPlan, questions: list[Question]) -> Steps[None]:
    for question in questions:
        yield from require_approval(question, lambda: plan.snapshot.settings)


def _read_attachments(plan: RenderPlan, requester: str) -> Steps[list[Attachment]]:
    """Return the attachments of `plan` that are approved, and add a note for each other one."""
    attachments = []
    for path, decision in plan.attachments:
        question = Question("read", path, requester, decision)
        final_decision = yield from resolve_decision(question, lambda: plan.snapshot.settings)
        if final_decision.verdict != "allow":
            plan.notes.append(f"{path} is not attached: {decision.reason}.")
        elif attachment := read_attachment(path, plan.notes):
            attachments.append(attachment)
    return attachments
