"""`Host`, the facade of the Python API. It delegates to modules that it imports lazily."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import Any, Literal
from uuid import uuid4

from skillsd.catalog.workspace import StrPath, open_workspace
from skillsd.errors import Problem
from skillsd.settings import trust
from skillsd.system.paths import to_strings
lazy from skillsd.agent.routed_agents import create_project_router
lazy from skillsd.agent.run import run_task
lazy from skillsd.api.authoring import CreatedSkill, create_skill
lazy from skillsd.api.boundary import check_choice
lazy from skillsd.api.check import CheckReport, check_paths
lazy from skillsd.api.doctor import DoctorReport, build_doctor_report
lazy from skillsd.api.embeddings import EmbeddingsState, disable_embeddings, enable_embeddings
lazy from skillsd.api.evaluation import (
    EvaluationOptions,
    EvaluationPlan,
    EvaluationResult,
    evaluate_target,
    plan_evaluation,
)
lazy from skillsd.api.explain import Explanation, explain_skill
lazy from skillsd.api.fetching import FetchOptions, ProgressCallback
lazy from skillsd.api.importing import import_skills
lazy from skillsd.api.install_reports import InstallReport
lazy from skillsd.api.packages import install_skills, remove_skills
lazy from skillsd.api.plugins import (
    PluginConfirmCallback,
    PluginInfo,
    configure_plugin,
    install_plugins,
    list_plugins,
    remove_plugins,
    set_plugin_enabled,
)
lazy from skillsd.api.publish import PushReport, push_skill
lazy from skillsd.api.registry import WarningCallback
lazy from skillsd.api.scan_exceptions import AcceptReport, accept_skill
lazy from skillsd.api.scripts import ScriptReport, run_skill_script
lazy from skillsd.api.settings import set_skill_enabled
lazy from skillsd.api.skills import list_skill_infos, watch_skills
lazy from skillsd.api.source_skills import SelectCallback, SourceSkill, list_source_skills
lazy from skillsd.api.triggers import TriggerTestReport, run_trigger_tests
lazy from skillsd.api.updates import (
    ConfirmCallback,
    list_outdated_skills,
    sync_skills,
    update_skills,
)
lazy from skillsd.catalog.skill import Actor
lazy from skillsd.catalog.skill_info import SkillInfo
lazy from skillsd.catalog.snapshot import Activation, Snapshot
lazy from skillsd.format.document import parse_document
lazy from skillsd.install.outdated import OutdatedSkill
lazy from skillsd.lessons.manager import Lessons
lazy from skillsd.llm.events import EventListener, QuestionCallback, RunResult
lazy from skillsd.permissions.approval import Answer, Approver, Question
lazy from skillsd.permissions.steps import Steps, run_steps, run_steps_async
lazy from skillsd.render.pipeline import create_render_steps, make_plan, preview_plan
lazy from skillsd.render.plan import RenderRequest, split_invocation
lazy from skillsd.render.result import Rendered
lazy from skillsd.routing.router import HandbookSource, Router
lazy from skillsd.routing.workers import AgentFunction, Worker
lazy from skillsd.runtime import usage
lazy from skillsd.runtime.conversation import Conversation
lazy from skillsd.trigger.listing import Listing, build_listing
lazy from skillsd.trigger.matching import Match, match_skills

FilePaths = Iterable[StrPath]


class Host:
    """The API to the skills of one project, resolved from the directory `start`.

    `dirs` are additional skill directories, and `plugin_dirs` are plugins to load in place. Every
    call reflects the current state of the disk. A method's `files` are the touched files, absolute
    or relative to `start`, which activate nested and `paths` skills. Failures raise `SkillsdError`.
    """

    def __init__(
        self,
        start: StrPath = ".",
        *,
        dirs: StrPath | Sequence[StrPath] = (),
        plugin_dirs: StrPath | Sequence[StrPath] = (),
    ) -> None:
        self.workspace = open_workspace(start, dirs, plugin_dirs)
        #: The value of `${CLAUDE_SESSION_ID}`.
        self.session_id = str(uuid4())

    def get_snapshot(self, files: FilePaths = ()) -> Snapshot:
        """Return an immutable snapshot of the catalog and settings for the touched `files`."""
        return self.workspace.get_snapshot(files)

    def skills(self, actor: Actor | None = None, files: FilePaths = ()) -> list[SkillInfo]:
        """Return the skills that `actor` may invoke, or all if it is None, sorted by name."""
        return list_skill_infos(self.get_snapshot(files), actor and _validate_actor(actor))

    def watch(self, files: FilePaths = ()) -> AsyncIterator[list[SkillInfo]]:
        """Yield the result of `skills` now, and after each change to a skill or the settings."""
        return watch_skills(self.workspace, files)

    def active_skills(self, file: StrPath) -> list[Activation]:
        """Return the nested and `paths` skills that `file` activates, each with the reason."""
        snapshot = self.get_snapshot([file])
        return snapshot.list_activations(snapshot.files[0])

    def problems(self, files: FilePaths = ()) -> list[Problem]:
        """Return a problem for each skill, settings file and plugin that failed to load."""
        return self.get_snapshot(files).catalog.list_problems()

    def explain(self, name: str, files: FilePaths = ()) -> Explanation:
        """Return the origin, invocation access, commands and token cost of the skill `name`."""
        return explain_skill(self.get_snapshot(files), name)

    def doctor(self, files: FilePaths = ()) -> DoctorReport:
        """Return the locations, settings, model and sandbox in use, and any load failures."""
        return build_doctor_report(self.get_snapshot(files))

    def match(
        self,
        task: str,
        *,
        files: FilePaths = (),
        limit: int = 5,
        scorer: str = "ranked",
        threshold: float | None = None,
    ) -> list[Match]:
        """Rank the model-invocable skills for `task`, and return the `limit` best matches.

        `scorer` is `ranked` or `cosine`. `threshold` overrides the score at which a match triggers.
        """
        return match_skills(
            self.get_snapshot(files), task, limit=limit, scorer=scorer, threshold=threshold
        )

    def prompt(
        self, task: str = "", *, files: FilePaths = (), budget: int | None = None
    ) -> Listing:
        """Return a system prompt's skill listing for `task`, in at most `budget` characters."""
        return build_listing(self.get_snapshot(files), task, budget=budget)

    async def render(
        self,
        invocation: str,
        *,
        actor: Actor = "user",
        files: FilePaths = (),
        approver: Approver | None = None,
    ) -> Rendered:
        """Render `invocation` (`/name args`) as `actor`, and run the skill's commands.

        `approver` answers each question that no rule decides; without it, the action is denied.
        Cancelling the task terminates the commands.
        """
        rendered = await run_steps_async(
            self._create_render_steps(invocation, actor, files), approver
        )
        return self._record_use(rendered, actor)

    def render_blocking(
        self,
        invocation: str,
        *,
        actor: Actor = "user",
        files: FilePaths = (),
        ask: Callable[[Question], Answer] | None = None,
    ) -> Rendered:
        """Render `invocation` as `render` does, but synchronously, with `ask` as the approver."""
        return self._record_use(
            run_steps(self._create_render_steps(invocation, actor, files), ask), actor
        )

    def preview(
        self,
        invocation: str,
        *,
        actor: Actor = "user",
        files: FilePaths = (),
        text: str | None = None,
    ) -> Rendered:
        """Render `invocation` without running commands or requesting approval.

        `text`, if set, replaces the content of the skill's saved file.
        """
        snapshot = self.get_snapshot(files)
        request = self._build_render_request(snapshot, invocation, actor)
        return preview_plan(
            make_plan(snapshot, request, None if text is None else parse_document(text))
        )

    def conversation(
        self, *, approver: Approver | None = None, files: FilePaths = ()
    ) -> Conversation:
        """Create the skill state of one conversation, for use in a custom agent loop."""
        return Conversation(self.workspace, approver=approver, files=files)

    async def run(
        self,
        task: str,
        *,
        model: str | None = None,
        files: FilePaths = (),
        approver: Approver | None = None,
        on_event: EventListener | None = None,
        on_answer: Callable[[RunResult], object] | None = None,
        entrypoint: str | None = None,
        replay: str | None = None,
        ask_user: QuestionCallback | None = None,
        store: bool = False,
        resume: str | bool = False,
    ) -> RunResult:
        """Run the built-in agent on `task`, a prompt or `/name args`, and return the result.

        `on_event` receives each event as it occurs. If `on_answer` is set, it receives the result,
        and the turn is then reviewed for lessons. `ask_user` answers the model's questions. With
        `store`, the conversation is saved; `resume` continues the one with that `session_id`, or
        the latest if it is True.
        """
        return await run_task(
            self.workspace,
            task,
            model=model,
            files=files,
            approver=approver,
            on_event=on_event,
            on_answer=on_answer,
            session_id=self.session_id,
            entrypoint=entrypoint,
            replay=replay,
            ask_user=ask_user,
            store=store,
            resume=resume,
        )

    def lessons(self) -> Lessons:
        """Return the manager that lists, retires, restores and promotes this project's lessons."""
        return Lessons(trust.find_project_root(self.workspace.start))

    def router(
        self,
        agents: Iterable[Worker | AgentFunction] | None = None,
        handbook: HandbookSource | None = None,
        **options: Any,
    ) -> Router:
        """Create a router over `agents`, or else the agent files, using the configured model."""
        return create_project_router(self.workspace, agents, handbook, **options)

    def trust(self, trusted: bool = True) -> str:
        """Grant trust to the project, or revoke it if `trusted` is False, and return its root.

        Call this only on the user's explicit decision.
        """
        root = trust.find_project_root(self.workspace.start)
        (trust.grant_trust if trusted else trust.revoke_trust)(root)
        return root

    def set_enabled(
        self, name: str, enabled: bool, *, everywhere: bool = False, files: FilePaths = ()
    ) -> str:
        """Enable or disable the skill `name`, and return the path of the changed settings file.

        The change applies to this project or, with `everywhere`, to every project.
        """
        return set_skill_enabled(self.get_snapshot(files), name, enabled, everywhere=everywhere)

    def create_skill(
        self,
        name: str,
        *,
        kind: Literal["reference", "task", "fork", "script"] = "reference",
        description: str = "",
        scope: Literal["project", "personal"] = "project",
        parent_directory: StrPath | None = None,
    ) -> CreatedSkill:
        """Create the skill `name` from the template `kind`, in `scope` or `parent_directory`."""
        return create_skill(
            self.workspace,
            name,
            kind=kind,
            description=description,
            scope=scope,
            parent_directory=parent_directory,
        )

    def check(
        self,
        *paths: StrPath,
        fix: bool = False,
        ignore: Iterable[str] = (),
        targets: Iterable[str] = (),
        strict: bool = False,
    ) -> CheckReport:
        """Lint the skill, command and agent files under `paths`, or under the start directory.

        `fix` first applies the fixes that change no behaviour. `ignore` names rules to skip, and
        `targets` (`claude-code`, `spec`) raises the severity of their portability rules.
        """
        return check_paths(
            self.workspace, paths, fix=fix, ignore=ignore, targets=targets, strict=strict
        )

    def enable_embeddings(self, model: StrPath | None = None) -> EmbeddingsState:
        """Blend `model`, a directory or a hub name to download, into matching in every project."""
        return enable_embeddings(self.workspace, model)

    def disable_embeddings(self) -> EmbeddingsState:
        """Match by words alone. The model's files are kept."""
        return disable_embeddings(self.workspace)

    def test_triggers(
        self, name: str | None = None, *, prompts_path: StrPath | None = None, files: FilePaths = ()
    ) -> list[TriggerTestReport]:
        """Run the trigger test prompts of the skill `name`, or of every skill that has some.

        `prompts_path` replaces the prompts in the directory of `name`.
        """
        return run_trigger_tests(self.workspace, name, prompts_path, files)

    def plan_evaluation(self, target: StrPath = ".", **options: Any) -> EvaluationPlan:
        """Return the cases that `evaluate` would run and their model calls, calling no model."""
        return plan_evaluation(self.workspace, target, EvaluationOptions(**options))

    async def evaluate(self, target: StrPath = ".", **options: Any) -> EvaluationResult:
        """Run the cases of `target`, a name or a path, with and without it, and compare them.

        `options` are those of `skillsd eval`, such as `runs`, `against` and `min_delta`.
        """
        return await evaluate_target(self.workspace, target, EvaluationOptions(**options))

    def run_script(
        self,
        name: str,
        script: str,
        *arguments: StrPath,
        inputs: FilePaths = (),
        files: FilePaths = (),
        ask: Callable[[Question], Answer] | None = None,
    ) -> ScriptReport:
        """Run `script` of the skill `name` in the sandbox, as the user, and wait for it to exit.

        The script may read the paths in `inputs`, so never let a model choose them. `ask` answers
        each question that no rule decides. Without it, the action is denied.
        """
        return run_skill_script(
            self.get_snapshot(files), name, script, arguments, inputs=inputs, ask=ask
        )

    def list_source_skills(
        self,
        source: StrPath,
        *,
        registry: StrPath | None = None,
        on_progress: ProgressCallback | None = None,
    ) -> list[SourceSkill]:
        """Return the skills that `source` offers to `install`, including the skipped ones."""
        options = FetchOptions("personal", False, False, True, registry, on_progress, None)
        return list_source_skills(self.workspace, source, options)

    def install(
        self,
        source: StrPath,
        *,
        all_skills: bool = False,
        skills: Iterable[str] = (),
        with_siblings: bool = True,
        select: SelectCallback | None = None,
        on_skip: Callable[[SourceSkill], object] | None = None,
        text_only: bool = False,
        name: str | None = None,
        digest: str | None = None,
        scope: Literal["project", "personal"] = "project",
        force: bool = False,
        allow_dangerous: bool = False,
        dry_run: bool = False,
        registry: StrPath | None = None,
        on_progress: ProgressCallback | None = None,
        on_warning: WarningCallback | None = None,
    ) -> list[InstallReport]:
        """Scan the skill in `source`, install it, and record it in `skillsd.lock`.

        Of several skills, take `all_skills`, the named `skills`, or those that `select` returns.
        Raise `InstallError` if a skill is refused, such as a dangerous skill without
        `allow_dangerous` or a locally edited skill without `force`.
        """
        options = FetchOptions(
            scope, force, allow_dangerous, dry_run, registry, on_progress, on_warning
        )
        return install_skills(
            self.workspace,
            source,
            options,
            all_skills=all_skills,
            skills=to_strings("skills", skills),
            with_siblings=with_siblings,
            select=select,
            on_skip=on_skip,
            text_only=text_only,
            name=name,
            digest=digest,
        )

    def update(
        self,
        *names: str,
        allow_new_capabilities: bool = False,
        confirm: ConfirmCallback | None = None,
        ignore_new: bool = False,
        scope: Literal["project", "personal"] = "project",
        force: bool = False,
        allow_dangerous: bool = False,
        dry_run: bool = False,
        registry: StrPath | None = None,
        on_progress: ProgressCallback | None = None,
        on_warning: WarningCallback | None = None,
    ) -> list[InstallReport]:
        """Fetch the installed skills `names`, or all of them, again. Raise as `install` does.

        An update that adds grants, hooks, commands or model invocation is refused, unless
        `allow_new_capabilities` is set or `confirm` returns True for its report. Local edits are
        merged. With `ignore_new`, the new skills of a subscribed source are not reported again.
        """
        options = FetchOptions(
            scope, force, allow_dangerous, dry_run, registry, on_progress, on_warning
        )
        return update_skills(
            self.workspace,
            to_strings("names", names),
            options,
            allow_new_capabilities=allow_new_capabilities,
            confirm=confirm,
            ignore_new=ignore_new,
        )

    def outdated(
        self,
        *names: str,
        scope: Literal["project", "personal"] = "project",
        registry: StrPath | None = None,
        on_progress: ProgressCallback | None = None,
        on_warning: WarningCallback | None = None,
    ) -> list[OutdatedSkill]:
        """Return what the sources of the installed skills `names`, or of all, have that is newer.

        Nothing is changed. A source that cannot be fetched gives rows with the status `failed`.
        """
        options = FetchOptions(scope, False, False, True, registry, on_progress, on_warning)
        return list_outdated_skills(self.workspace, to_strings("names", names), options)

    def sync(
        self,
        *,
        check: bool = False,
        scope: Literal["project", "personal"] = "project",
        force: bool = False,
        allow_dangerous: bool = False,
        dry_run: bool = False,
        registry: StrPath | None = None,
        on_progress: ProgressCallback | None = None,
        on_warning: WarningCallback | None = None,
    ) -> list[InstallReport]:
        """Restore each skill to the content in `skillsd.lock`. Raise as `install` does.

        With `check`, fetch and change nothing, and raise `InstallError` on any difference.
        """
        options = FetchOptions(
            scope, force, allow_dangerous, dry_run, registry, on_progress, on_warning
        )
        return sync_skills(self.workspace, options, check=check)

    def accept(self, name: str, *, reason: str = "", revoke: bool = False) -> AcceptReport:
        """Record in skillsd.toml that the scan findings of the installed `name` were reviewed.

        Call this only on the user's explicit decision. `revoke` deletes the exception.
        """
        return accept_skill(self.workspace, name, reason=reason, revoke=revoke)

    def import_skills(
        self,
        lock_file: StrPath | None = None,
        *,
        scope: Literal["project", "personal"] = "project",
        allow_dangerous: bool = False,
        dry_run: bool = False,
        on_progress: ProgressCallback | None = None,
        on_warning: WarningCallback | None = None,
    ) -> list[InstallReport]:
        """Record in `skillsd.lock` what `skills`, `gh skill` or apm installed, changing no skill.

        `lock_file` restricts this to one installer's lock file. Raise as `install` does.
        """
        options = FetchOptions(
            scope, False, allow_dangerous, dry_run, None, on_progress, on_warning
        )
        return import_skills(self.workspace, lock_file, options)

    def remove(
        self,
        *names: str,
        scope: Literal["project", "personal", "agent"] = "project",
        force: bool = False,
    ) -> list[InstallReport]:
        """Remove the installed skills `names`. Raise `local-edit` for edits, unless `force`."""
        return remove_skills(self.workspace, to_strings("names", names), scope=scope, force=force)

    def plugins(self) -> list[PluginInfo]:
        """Return every plugin that applies to the project, enabled or not."""
        return list_plugins(self.workspace.get_snapshot())

    def install_plugins(
        self,
        source: StrPath,
        *names: str,
        all_plugins: bool = False,
        confirm: PluginConfirmCallback | bool = False,
        run_source_command: bool = False,
        scope: Literal["project", "personal"] = "project",
        force: bool = False,
        allow_dangerous: bool = False,
        dry_run: bool = False,
        on_progress: ProgressCallback | None = None,
    ) -> list[InstallReport]:
        """Scan the plugins `names` of `source`, install them, and pin them in `skillsd.lock`.

        Nothing is installed unless `confirm` is True, or returns True for the plugins' reports.
        Raise as `install` does.
        """
        return install_plugins(
            self.workspace,
            source,
            to_strings("names", names),
            FetchOptions(scope, force, allow_dangerous, dry_run, None, on_progress, None),
            all_plugins=all_plugins,
            confirm=confirm,
            run_source_command=run_source_command,
        )

    def remove_plugins(
        self, *names: str, scope: Literal["project", "personal"] = "project", force: bool = False
    ) -> list[InstallReport]:
        """Remove the plugins `names`. Raise if one is edited or still needed, unless `force`."""
        return remove_plugins(self.workspace, to_strings("names", names), scope=scope, force=force)

    def set_plugin_enabled(self, name: str, enabled: bool) -> str:
        """Enable or disable the plugin `name` in the user's settings, and return that file."""
        return set_plugin_enabled(self.workspace, name, enabled)

    def configure_plugin(self, name: str, values: Mapping[str, str | None]) -> None:
        """Store `values` for the `userConfig` options of the plugin `name`. None deletes one."""
        configure_plugin(self.workspace.get_snapshot(), name, values)

    def push(
        self,
        path: StrPath = ".",
        *,
        allow_dangerous: bool = False,
        dry_run: bool = False,
        registry: StrPath | None = None,
        on_notice: Callable[[str], object] | None = None,
        on_warning: WarningCallback | None = None,
    ) -> PushReport:
        """Publish the skill at `path` under the name and version in its SKILL.md.

        Raise `dangerous-skill` on a blocking finding of the scan, unless `allow_dangerous`.
        Before the upload, `on_notice` receives one line for each finding and each excluded file.
        """
        return push_skill(
            self.workspace,
            path,
            allow_dangerous=allow_dangerous,
            dry_run=dry_run,
            registry=registry,
            on_notice=on_notice,
            on_warning=on_warning,
        )

    def _record_use(self, rendered: Rendered, actor: Actor) -> Rendered:
        """Add the invocation by `actor` to the usage record, and return `rendered`."""
        root = trust.find_project_root(self.workspace.start)
        usage.record_use(root, rendered, actor, "typed" if actor == "user" else "loaded")
        return rendered

    def _build_render_request(
        self, snapshot: Snapshot, invocation: str, actor: Actor
    ) -> RenderRequest:
        return RenderRequest(
            *split_invocation(snapshot, invocation), _validate_actor(actor), self.session_id
        )

    def _create_render_steps(
        self, invocation: str, actor: Actor, files: FilePaths
    ) -> Steps[Rendered]:
        snapshot = self.get_snapshot(files)
        request = self._build_render_request(snapshot, invocation, actor)
        return create_render_steps(snapshot, request, lambda: self.get_snapshot(snapshot.files))


def _validate_actor(actor: Actor) -> Actor:
    """Return `actor`, or raise `invalid-argument` unless it is `user` or `model`."""
    check_choice("actor", actor, ("user", "model"))
    return actor
