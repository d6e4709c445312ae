"""The skill metadata that listings need. It contains only primitives, so it can be cached."""

from typing import NamedTuple

MODEL_DESCRIPTION_LIMIT = 1536


class SkillMetadata(NamedTuple):
    name: str = ""
    description: str = ""
    when_to_use: str = ""
    argument_hint: str = ""
    arguments: tuple[str, ...] = ()
    model_invocable: bool = False
    user_invocable: bool = False
    #: The unexpanded patterns. Empty when the skill applies to every file.
    paths: tuple[str, ...] = ()
    fork: bool = False
    #: The number of non-fatal parser findings.
    warning_count: int = 0
    #: The message of the fatal finding, or empty if the skill loaded.
    error: str = ""
    error_line: int = 0
    #: The frontmatter key that hides the skill from the model, if not `disable-model-invocation`.
    manual_key: str = ""
    #: Cline's `disabled: true`.
    disabled: bool = False
    #: The `Irregularity` values of the file, for which other clients may reject it.
    irregularities: tuple[str, ...] = ()

    @property
    def model_description(self) -> str:
        """`description` and `when_to_use`, joined and truncated for the model."""
        text = self.description
        if self.when_to_use:
            text = f"{text} - {self.when_to_use}" if text else self.when_to_use
        return text[:MODEL_DESCRIPTION_LIMIT]

    @property
    def display_hint(self) -> str:
        """The argument hint to display after the skill's name."""
        return self.argument_hint or " ".join(f"<{name}>" for name in self.arguments)
