"""The value types that the API accepts and returns, re-exported for the front ends.

Each import is lazy, so importing a name loads only the module that defines it.
"""

lazy from skillsd.catalog.catalog import Catalog
lazy from skillsd.catalog.skill import Actor, Skill
lazy from skillsd.catalog.skill_info import SkillInfo
lazy from skillsd.catalog.snapshot import Activation, Snapshot
lazy from skillsd.format.diagnostics import Diagnostic, Fix, LocatedDiagnostic
lazy from skillsd.format.document import Document
lazy from skillsd.format.findings import Span
lazy from skillsd.lessons.store import LessonInfo
lazy from skillsd.llm.events import (
    Diff,
    Event,
    Notice,
    RunResult,
    StopReason,
    TextDelta,
    ToolCall,
    ToolResult,
    UserQuestion,
)
lazy from skillsd.permissions.approval import Answer, Approver, Question
lazy from skillsd.render.result import Rendered
lazy from skillsd.runtime.tool_definitions import ToolDefinition
lazy from skillsd.trigger.listing import Listing

__all__ = [
    "Activation",
    "Actor",
    "Answer",
    "Approver",
    "Catalog",
    "Diagnostic",
    "Diff",
    "Document",
    "Event",
    "Fix",
    "LessonInfo",
    "Listing",
    "LocatedDiagnostic",
    "Notice",
    "Question",
    "Rendered",
    "RunResult",
    "Skill",
    "SkillInfo",
    "Snapshot",
    "Span",
    "StopReason",
    "TextDelta",
    "ToolCall",
    "ToolDefinition",
    "ToolResult",
    "UserQuestion",
]
