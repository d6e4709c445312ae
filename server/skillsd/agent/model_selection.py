"""The model and the effort level of a session's current turn."""

import os

from skillsd.format.fields import EFFORT_LEVELS
from skillsd.llm import config
from skillsd.settings.layers import Settings
from skillsd.settings.model_policy import cap_effort


class ModelSelection:
    """The configured model, as the `model` and `effort` of skills and agents have changed it."""

    def __init__(self) -> None:
        self.config = config.ModelConfig()
        self.model = self.effort = ""

    def reset_to_configured(self, settings: Settings, requested_model: str | None) -> None:
        self.config = config.read_model_config(settings.config)
        self.model, self.effort = config.choose_permitted_model(settings, requested_model), ""
        self.apply_fields(settings, "", "", trusted=True)

    def apply_fields(
        self, settings: Settings, model: str, effort: str, *, trusted: bool
    ) -> list[str]:
        """Apply the fields `model` and `effort`, and return a message for each ignored value."""
        selected_model, fallback_reason = config.resolve_model_field(
            model, self.model, self.config, trusted=trusted
        )
        if selected_model != self.model and (
            violation := config.find_policy_violation(settings, selected_model)
        ):
            selected_model, fallback_reason = self.model, f"{violation} {self.model} is used."
        self.model, messages = selected_model, [fallback_reason] if fallback_reason else []
        effort_override = os.environ.get("CLAUDE_CODE_EFFORT_LEVEL", "").lower()
        if effort_override in EFFORT_LEVELS or effort.lower() in EFFORT_LEVELS:
            self.effort = effort_override if effort_override in EFFORT_LEVELS else effort.lower()
        elif effort:
            choices = ", ".join(EFFORT_LEVELS)
            messages.append(f"`effort: {effort}` is invalid and is ignored. Use one of: {choices}.")
        self.effort = cap_effort(settings, self.model, self.effort)
        return messages
