"""Handbook scoring and router validation for `skillsd route`."""

from collections.abc import Callable, Mapping
from typing import Any

from skillsd.catalog.locations import SearchPaths
from skillsd.catalog.workspace import Workspace
from skillsd.spelling import format_suggestion
lazy from skillsd.agent.routed_agents import create_project_router
lazy from skillsd.llm.config import choose_model
lazy from skillsd.routing.config import RoutingConfig, read_routing_config, validate_routing_config
lazy from skillsd.routing.handbook import FileHandbookStore
lazy from skillsd.routing.result import Attempt, Routed
lazy from skillsd.routing.router import Router
lazy from skillsd.routing.scoring import Choice, compute_greedy_scores

__all__ = ["Attempt", "Choice", "Routed", "create_runnable_router", "score_handbook"]


def score_handbook(
    workspace: Workspace, path: str, needs: dict[str, float], options: Mapping[str, Any]
) -> list[Choice]:
    """Score the agents of the handbook at `path` for `needs`. `options` override `[routing]`.

    No model is involved, so this starts no event loop and scans no skills or agents.
    """
    config = SearchPaths(workspace.start, (), ()).settings.config
    overrides = {name: options[name] for name in RoutingConfig._fields if name in options}
    routing_config = validate_routing_config(read_routing_config(config)._replace(**overrides))
    handbook = FileHandbookStore(path, must_exist=True).read_handbook()
    return compute_greedy_scores(handbook, list(handbook.ratings), needs, routing_config)


def create_runnable_router(
    workspace: Workspace, on_warning: Callable[[str], None], **options: Any
) -> Router:
    """Return the router of `Host.router(**options)`, or raise if no model is configured.

    `on_warning` receives each reason that an agent will not be chosen or nothing will be learned.
    """
    router = create_project_router(workspace, warn=on_warning, **options)
    snapshot = workspace.get_snapshot()
    choose_model(snapshot.settings.config, options.get("model"))
    if options.get("handbook"):
        for name in router.list_unavailable_agents():
            suggestion = format_suggestion(name, router.workers)
            on_warning(f"The handbook rates `{name}`, but no agent has that name.{suggestion}")
    elif not snapshot.project.trusted:
        on_warning(
            f"The project {snapshot.project.root} is not trusted, so routing does not update "
            "the handbook. Run `skillsd trust`."
        )
    return router
