"""The `AskUserQuestion` tool, which exists only where a user can answer."""

import json
from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta

from skillsd.agent.tools.base import (
    PreparedToolCall,
    Tool,
    create_tool,
    prepare_default_allowed_call,
)
from skillsd.llm.events import QuestionCallback, QuestionOption, UserQuestion
from skillsd.permissions.gate import Gate
from skillsd.runtime.tool_definitions import Parameter, ToolDefinition


class _Option(TypedDict):
    label: Annotated[str, Meta(min_length=1, max_length=200)]
    description: NotRequired[Annotated[str, Meta(max_length=1000)]]


class _Question(TypedDict):
    question: Annotated[str, Meta(min_length=1, max_length=4000)]
    header: NotRequired[Annotated[str, Meta(max_length=200)]]
    options: Annotated[list[_Option], Meta(min_length=1, max_length=12)]
    multiSelect: NotRequired[bool]


_STRING_SCHEMA = {"type": "string"}
_OPTION_SCHEMA = {
    "type": "object",
    "properties": {"label": _STRING_SCHEMA, "description": _STRING_SCHEMA},
    "required": ["label"],
}
_QUESTION_SCHEMA = {
    "type": "object",
    "properties": {
        "question": _STRING_SCHEMA,
        "header": _STRING_SCHEMA,
        "options": {"type": "array", "items": _OPTION_SCHEMA},
        "multiSelect": {"type": "boolean"},
    },
    "required": ["question", "options"],
}
_DEFINITION = ToolDefinition(
    "AskUserQuestion",
    "Ask the user multiple-choice questions, and wait for the answers.",
    (
        Parameter(
            "questions",
            "One to four questions, each with two to four options.",
            Annotated[list[_Question], Meta(min_length=1, max_length=4)],
            schema={"type": "array", "items": _QUESTION_SCHEMA},
        ),
    ),
)


def _convert_question(fields: _Question) -> UserQuestion:
    options = tuple(
        QuestionOption(option["label"], option.get("description", ""))
        for option in fields["options"]
    )
    return UserQuestion(
        fields["question"], options, fields.get("header", ""), fields.get("multiSelect", False)
    )


def create_question_tool(ask_user: QuestionCallback) -> Tool:
    def prepare_call(_gate: Gate, questions: list[_Question]) -> PreparedToolCall:
        async def execute_call() -> str:
            answers = {
                question.text: await ask_user(question) or None
                for question in map(_convert_question, questions)
            }
            text = json.dumps(answers, ensure_ascii=False)
            return f"The user's answers (null means that the user did not answer): {text}"

        title = f"{_DEFINITION.name} {questions[0]['question']}"
        return prepare_default_allowed_call(_DEFINITION.name, title, execute_call)

    return create_tool(_DEFINITION, prepare_call)
