"""The router: it infers a task's abilities, runs and judges agents, and updates the handbook."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from skillsd.errors import ErrorCode, SkillsdError, get_error_code
from skillsd.llm.config import InvalidReplyError
from skillsd.llm.structured_output import CompletionFunction
from skillsd.routing import estimator, model_queries
from skillsd.routing.config import RoutingConfig, require_number, validate_routing_config
from skillsd.routing.handbook import AGENT_LIMIT, FileHandbookStore, Handbook, MemoryHandbookStore
from skillsd.routing.result import Attempt, Routed, explain_selection
from skillsd.routing.scoring import (
    AbilityWeights,
    Choice,
    compute_greedy_scores,
    normalize_weights,
    rank_agents,
)
from skillsd.routing.workers import AgentFunction, Worker, convert_to_worker, run_worker
from skillsd.spelling import format_suggestion
from skillsd.system.log import log_debug

HandbookSource = Mapping[str, Any] | str | os.PathLike[str]
#: Called with a task and an answer; returns a quality from 0 to 1.
type Judge = Callable[[str, str], Awaitable[float]]
# Errors unrelated to an agent's competence. They are not recorded, so an outage lowers no rating.
_INFRASTRUCTURE_ERROR_CODES = frozenset(
    {
        ErrorCode.BUSY,
        ErrorCode.NO_MODEL,
        ErrorCode.UNKNOWN_MODEL,
        ErrorCode.MODEL_FAILED,
        ErrorCode.INVALID_SETTINGS,
        ErrorCode.PERMISSION_DENIED,
    }
)


class Router:
    """A router that assigns each task to the best-rated of `agents`.

    `handbook` is the handbook's JSON as a mapping, or the path of a file that learning updates. If
    `generate` is true, agents that the handbook lacks are rated from their descriptions; it
    defaults to true only when `handbook` is None. `ask` is the model function that generates the
    handbook, infers abilities and judges answers; `judge` overrides it for judging. The other
    keyword arguments are the fields of `RoutingConfig`.
    """

    def __init__(
        self,
        agents: Iterable[Worker | AgentFunction],
        handbook: HandbookSource | None = None,
        *,
        ask: CompletionFunction | None = None,
        judge: Judge | None = None,
        generate: bool | None = None,
        **options: Any,
    ) -> None:
        if unknown_names := options.keys() - set(RoutingConfig._fields):
            name = min(unknown_names)
            valid_options = f" Valid options: {', '.join(RoutingConfig._fields)}."
            hint = format_suggestion(name, RoutingConfig._fields) or valid_options
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT, f"`Router` has no option `{name}`.{hint}"
            )
        self.options = validate_routing_config(RoutingConfig(**options))
        self.workers = _index_workers_by_name(agents)
        self._complete, self._judge = ask or _raise_no_model_error, judge
        self._should_generate_ratings = handbook is None if generate is None else generate
        self._generation_lock = asyncio.Lock()
        self._store = self._create_store(handbook)

    def _create_store(
        self, handbook: HandbookSource | None
    ) -> MemoryHandbookStore | FileHandbookStore:
        if handbook is None or isinstance(handbook, Mapping):
            return MemoryHandbookStore(handbook)
        return FileHandbookStore(os.fspath(handbook), must_exist=not self._should_generate_ratings)

    def list_unavailable_agents(self) -> list[str]:
        """Return the agents that the handbook rates but this router lacks, and so never selects."""
        return [name for name in self._store.read_handbook().ratings if name not in self.workers]

    async def handbook(self) -> dict[str, Any]:
        """Return a copy of the current handbook, to save as JSON or pass to another router."""
        contents: dict[str, Any] = json.loads(json.dumps((await self._load_handbook()).to_json()))
        return contents

    async def scores(self, task: str, needs: AbilityWeights | None = None) -> list[Choice]:
        """Return each agent's greedy score for `task`, highest first, without running any agent.

        `needs` overrides the inferred ability weights. Unless the handbook is generated, every
        agent in it is scored, including those that this router lacks.
        """
        handbook = await self._load_handbook()
        agents = (
            self._list_candidates(handbook)
            if self._should_generate_ratings
            else list(handbook.ratings)
        )
        shares = await self._resolve_weights(task, needs, handbook)
        return compute_greedy_scores(handbook, agents, shares, self.options)

    async def run(
        self,
        task: str,
        needs: AbilityWeights | None = None,
        *,
        on_start: Callable[[Attempt], object] = lambda attempt: None,
    ) -> Routed:
        """Run the selected agents on `task` and return the best answer.

        `needs` overrides the inferred ability weights. `on_start` is called with each attempt
        before it runs. Raise `agent-failed` if no agent returns an answer.
        """
        _require_task(task)
        options, handbook = self.options, await self._load_handbook()
        agents = self._list_candidates(handbook)
        if (
            self._should_judge_answers
            and self._judge is None
            and self._complete is _raise_no_model_error
        ):
            message = (
                "Judging answers requires `ask` or `judge`. Pass one, or disable judging with "
                "`learn=False`, `top_k=1` and `max_loops=1`."
            )
            raise SkillsdError(ErrorCode.NO_MODEL, message)
        shares = await self._resolve_weights(task, needs, handbook)
        initial_ranking, message = rank_agents(handbook, agents, shares, options), task
        attempts: list[Attempt] = []
        problems: list[SkillsdError] = []
        for loop in range(1, options.max_loops + 1):
            failed_agents = {attempt.agent for attempt in attempts if attempt.error}
            all_choices = rank_agents(handbook, self._list_candidates(handbook), shares, options)
            ranking = [choice for choice in all_choices if choice.agent not in failed_agents]
            planned_attempts = [
                Attempt(loop, choice, explain_selection(choice, ranking))
                for choice in ranking[: options.top_k]
            ]
            for attempt in planned_attempts:
                if isinstance(callback_result := on_start(attempt), Awaitable):
                    await callback_result
            coroutines = (
                self._run_attempt(attempt, task, message, problems) for attempt in planned_attempts
            )
            attempts += (finished_attempts := await asyncio.gather(*coroutines))
            for attempt in finished_attempts:
                log_debug(
                    "routing.attempt", loop=loop, agent=attempt.agent, quality=attempt.quality
                )
            if options.learn:
                handbook = (
                    await self._record_attempts(finished_attempts, shares, problems) or handbook
                )
            best_attempt = _select_best_attempt(attempts)
            if (
                not planned_attempts
                or problems
                or (best_attempt and (best_attempt.quality or 0) >= options.good_enough)
            ):
                break
            message = (
                model_queries.build_retry_prompt(task, best_attempt.text, best_attempt.feedback)
                if best_attempt
                else task
            )
        if best_attempt is None:
            causes = " ".join(f"{attempt.agent}: {attempt.error}" for attempt in attempts)
            details = {"attempts": [attempt.to_json() for attempt in attempts]}
            raise SkillsdError(
                ErrorCode.AGENT_FAILED,
                f"No agent returned an answer (attempts: {len(attempts)}). {causes}",
                details,
            )
        return Routed(
            best_attempt.text,
            best_attempt.agent,
            best_attempt.quality,
            shares,
            initial_ranking,
            attempts,
            problems,
        )

    async def run_batch(
        self,
        tasks: Iterable[str],
        needs: AbilityWeights | None = None,
        *,
        concurrency: int = 1,
        on_result: Callable[[Routed | SkillsdError], object] = lambda result: None,
    ) -> list[Routed | SkillsdError]:
        """Route each of `tasks` and return its result or error, in input order.

        Up to `concurrency` tasks run at once; with 1, each uses what was learned from the previous
        task. `on_result` is called with each result once it and all earlier ones are ready.
        """
        require_number("`concurrency`", concurrency, 1, 64, is_integer=True)
        if isinstance(tasks, str):
            raise SkillsdError(
                ErrorCode.INVALID_ARGUMENT,
                "`tasks` must be an iterable of tasks; got a string. Use `run` for a single task.",
            )
        task_queue, pending_results = enumerate(tasks), dict[int, Routed | SkillsdError]()
        ordered_results: list[Routed | SkillsdError] = []

        async def consume_tasks() -> None:
            for index, task in task_queue:
                try:
                    pending_results[index] = await self.run(task, needs)
                except SkillsdError as error:
                    pending_results[index] = error
                except Exception as error:  # e.g. from `ask`; it must not discard other results
                    pending_results[index] = SkillsdError(
                        ErrorCode.ROUTING_FAILED,
                        f"Routing failed for `tasks[{index}]`. {_describe_error(error)}",
                    )
                while len(ordered_results) in pending_results:
                    ordered_results.append(pending_results.pop(len(ordered_results)))
                    on_result(ordered_results[-1])

        await asyncio.gather(*(consume_tasks() for _ in range(concurrency)))
        return ordered_results

    @property
    def _should_judge_answers(self) -> bool:
        return self.options.learn or self.options.top_k > 1 or self.options.max_loops > 1

    async def _load_handbook(self) -> Handbook:
        """Return the handbook, first generating ratings for unrated agents if that is enabled."""
        handbook = self._store.read_handbook()
        if not self._should_generate_ratings or self.workers.keys() <= handbook.ratings.keys():
            return handbook
        async with self._generation_lock:  # concurrent tasks share one generation request
            existing = self._store.read_handbook()
            if not self.workers.keys() <= existing.ratings.keys():
                descriptions = {name: worker.description for name, worker in self.workers.items()}
                draft = await model_queries.generate_handbook(
                    self._complete, descriptions, existing
                )
                if not self.options.learn:
                    self._store = MemoryHandbookStore(
                        existing.contents if existing.ratings else None
                    )
                await asyncio.to_thread(self._merge_draft, draft)
        return self._store.read_handbook()

    def _merge_draft(self, draft: Handbook) -> None:
        with self._store.edit_handbook() as handbook:
            model_queries.extend_handbook(handbook, draft)

    def _list_candidates(self, handbook: Handbook) -> list[str]:
        """Return the available agents that `handbook` rates, or raise `unknown-agent` if none."""
        agents = [name for name in handbook.ratings if name in self.workers]
        if not agents:
            rated_names, available_names = (
                ", ".join(list(names)[:20]) for names in (handbook.ratings, self.workers)
            )
            message = (
                f"The handbook rates {rated_names}, but the available agents are {available_names}."
            )
            raise SkillsdError(
                ErrorCode.UNKNOWN_AGENT,
                f"{message} Set each `agent_name` in the handbook to an available agent's name.",
            )
        return agents

    async def _resolve_weights(
        self, task: str, needs: AbilityWeights | None, handbook: Handbook
    ) -> dict[str, float]:
        """Return `needs` normalized to sum to 1, inferring them from `task` if `needs` is None."""
        if needs is None:
            _require_task(task)
            needs = await model_queries.infer_needs(self._complete, task, handbook)
        return normalize_weights(needs, handbook)

    async def _run_attempt(
        self, attempt: Attempt, task: str, message: str, problems: list[SkillsdError]
    ) -> Attempt:
        """Run the agent of `attempt` on `message`, and judge its answer against `task`.

        An agent's error is stored in the returned attempt; a judge's is appended to `problems`.
        """
        try:
            text, cost = await run_worker(
                self.workers[attempt.agent], message, self.options.timeout
            )
        except Exception as error:  # agents run arbitrary code; one failure must not stop others
            code = get_error_code(error)
            log_debug("routing.agent_failed", agent=attempt.agent, code=code)
            is_infrastructure_error = code in _INFRASTRUCTURE_ERROR_CODES and not isinstance(
                error, InvalidReplyError
            )
            return attempt._replace(
                error=_describe_error(error), quality=None if is_infrastructure_error else 0.0
            )
        attempt = attempt._replace(text=text, cost=cost)
        if not self._should_judge_answers:
            return attempt
        try:
            judgement = await self._judge_answer(task, text)
        except SkillsdError as error:
            problems.append(error)
            return attempt
        return attempt._replace(quality=judgement.quality, feedback=judgement.feedback)

    async def _judge_answer(self, task: str, answer: str) -> model_queries.Judgement:
        """Return the judgement of `answer` by the `judge` function, or else by the model."""
        try:
            if self._judge is None:
                return await model_queries.judge_answer(self._complete, task, answer)
            quality = await self._judge(task, answer)
        except SkillsdError:
            raise
        except Exception as error:  # converted so that the answer is still returned
            raise SkillsdError(
                ErrorCode.JUDGE_FAILED,
                f"The `{'ask' if self._judge is None else 'judge'}` function failed while scoring "
                f"an answer. {_describe_error(error)}",
            ) from error
        require_number("The judge's quality", quality, 0, 1)
        return model_queries.Judgement(quality)

    async def _record_attempts(
        self, attempts: list[Attempt], shares: AbilityWeights, problems: list[SkillsdError]
    ) -> Handbook | None:
        """Record the judged `attempts` in the handbook and return it.

        Return None if none was judged, or if the update fails, which appends to `problems`.
        """

        def update_handbook() -> Handbook:
            with self._store.edit_handbook() as handbook:
                # The file may have been edited while the agents ran.
                self._list_candidates(handbook)
                normalize_weights(shares, handbook)
                for attempt in attempts:
                    if attempt.quality is not None and attempt.agent in handbook.ratings:
                        learning_rate = self.options.learning_rate
                        estimator.record_run(
                            handbook,
                            attempt.agent,
                            shares,
                            attempt.quality,
                            attempt.cost,
                            learning_rate,
                        )
            return handbook

        if all(attempt.quality is None for attempt in attempts):
            return None
        try:
            return await asyncio.to_thread(update_handbook)
        except SkillsdError as error:
            problems.append(error)
        except OSError as error:
            message = (
                f"The handbook {getattr(self._store, 'path', 'in memory')} was not saved: {error}. "
                "Check the permissions and free disk space of its directory."
            )
            problems.append(SkillsdError(ErrorCode.IO_ERROR, message))
        return None


def _index_workers_by_name(agents: Iterable[Worker | AgentFunction]) -> dict[str, Worker]:
    workers: dict[str, Worker] = {}
    for worker in map(convert_to_worker, agents):
        if worker.name in workers:
            message = f"Two agents are named `{worker.name}`. Assign each a unique `Worker.name`."
            raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
        workers[worker.name] = worker
    require_number("The number of agents", len(workers), 1, AGENT_LIMIT, is_integer=True)
    return workers


def _select_best_attempt(attempts: list[Attempt]) -> Attempt | None:
    """Return the successful attempt with the highest quality, the first on a tie, or None.

    An unjudged answer counts as `SUCCESS_THRESHOLD`.
    """
    successful_attempts = [attempt for attempt in attempts if not attempt.error]
    return max(
        successful_attempts,
        key=lambda attempt: (
            estimator.SUCCESS_THRESHOLD if attempt.quality is None else attempt.quality
        ),
        default=None,
    )


def _describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, SkillsdError) else f"{type(error).__name__}: {error}"


def _require_task(task: object) -> None:
    if not isinstance(task, str) or not task.strip():
        raise SkillsdError(
            ErrorCode.INVALID_ARGUMENT,
            f"`task` must be a non-empty string; got {task!r:.40}. Describe the agent's task.",
        )


async def _raise_no_model_error(_instructions: str, _message: str) -> str:
    message = "The router has no model. Create it with `Host.router`, or pass `ask`."
    raise SkillsdError(ErrorCode.NO_MODEL, message)
