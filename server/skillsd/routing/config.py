"""The router's settings."""

import math
from typing import Literal, NamedTuple, get_args

from skillsd.errors import ErrorCode, SkillsdError
from skillsd.settings.config import Config

RoutingPolicy = Literal["explore", "greedy"]


class RoutingConfig(NamedTuple):
    """The `[routing]` settings, which are also the keyword arguments of `Router`."""

    competence_weight: float = 0.7
    cost_weight: float = 0.3
    #: `greedy` selects the highest score. `explore` also tries agents that may be underrated.
    policy: RoutingPolicy = "explore"
    top_k: int = 1
    max_loops: int = 1
    #: The judged quality at or above which no further loop runs.
    good_enough: float = 0.9
    learn: bool = True
    learning_rate: float = 0.1
    #: The timeout in seconds for one agent's run and, separately, for acquiring its write lock.
    timeout: float = 1800.0
    #: The cost per token, keyed by an agent file's `model`. The default for other models is 1.
    prices: dict[str, float] | None = None


_VALID_RANGES: dict[str, tuple[float, float]] = {
    "competence_weight": (0, 1),
    "cost_weight": (0, 1),
    "top_k": (1, 16),
    "max_loops": (1, 10),
    "good_enough": (0, 1),
    "learning_rate": (0, 1),
    "timeout": (0.001, 86_400),
}


def read_routing_config(config: Config) -> RoutingConfig:
    project_may_set = tuple(
        name for name in RoutingConfig._fields if name not in ("learn", "prices")
    )
    return config.get_section("routing", RoutingConfig, project_may_set=project_may_set)


def validate_routing_config(options: RoutingConfig) -> RoutingConfig:
    """Return `options` unchanged, or raise `invalid-argument` for the first invalid value."""
    for name, (minimum, maximum) in _VALID_RANGES.items():
        is_integer = isinstance(RoutingConfig._field_defaults[name], int)
        require_number(
            f"The routing option `{name}`",
            getattr(options, name),
            minimum,
            maximum,
            is_integer=is_integer,
        )
    for model, price in (options.prices or {}).items():
        require_number(f"The price of `{model}`", price, 0, 1e6)
    if not options.competence_weight + options.cost_weight:
        message = "`competence_weight` and `cost_weight` are both 0. Set at least one above 0."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    if options.policy not in get_args(RoutingPolicy):
        message = f"`policy` must be `explore` or `greedy`; got {options.policy!r:.40}."
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
    return options


def require_number(
    label: str,
    value: object,
    minimum: float,
    maximum: float = math.inf,
    *,
    is_integer: bool = False,
) -> None:
    """Raise `invalid-argument`, naming `label`, unless `value` is from `minimum` to `maximum`."""
    # msgspec's constraints would report only the violated bound, without the value received.
    is_number = isinstance(value, int) or (isinstance(value, float) and not is_integer)
    if not (is_number and isinstance(value, int | float) and minimum <= value <= maximum):
        expected_type = "an integer" if is_integer else "a number"
        message = (
            f"{label} must be {expected_type} from {minimum:,g} to {maximum:,.0f}; "
            f"got {value!r:.40}."
        )
        raise SkillsdError(ErrorCode.INVALID_ARGUMENT, message)
