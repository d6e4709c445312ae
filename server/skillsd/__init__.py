"""Host Agent Skills for every editor and every agent. Start with `Host`."""

# Lazy, so that a command imports only the modules that it uses.
lazy from skillsd.api.authoring import CreatedSkill
lazy from skillsd.api.check import CheckReport
lazy from skillsd.api.doctor import ComponentStatus, DoctorReport, SkillLocation
lazy from skillsd.api.embeddings import EmbeddingsState
lazy from skillsd.api.explain import Explanation
lazy from skillsd.api.host import Host
lazy from skillsd.api.install_reports import InstallError, InstallReport
lazy from skillsd.api.plugins import PluginInfo
lazy from skillsd.api.publish import PushReport
lazy from skillsd.api.scan_exceptions import AcceptReport
lazy from skillsd.api.scripts import ScriptReport
lazy from skillsd.api.source_skills import SourceSkill
lazy from skillsd.api.triggers import TriggerTestReport
lazy from skillsd.catalog.skill import Actor
lazy from skillsd.catalog.skill_info import SkillInfo
lazy from skillsd.catalog.snapshot import Activation, Snapshot
lazy from skillsd.errors import ErrorCode, Problem, SkillsdError
lazy from skillsd.evaluation.plan import EvaluationPlan
lazy from skillsd.evaluation.results import EvaluationResult
lazy from skillsd.format.diagnostics import LocatedDiagnostic
lazy from skillsd.install.outdated import OutdatedSkill
lazy from skillsd.lessons.manager import Lessons
lazy from skillsd.lessons.store import LessonInfo
lazy from skillsd.llm.events import (
    Event,
    Notice,
    QuestionOption,
    RunResult,
    TextDelta,
    ToolCall,
    ToolResult,
    Usage,
    UserQuestion,
)
lazy from skillsd.permissions.approval import Answer, Approver, Decision, Question
lazy from skillsd.permissions.gate import Gate
lazy from skillsd.render.result import Rendered
lazy from skillsd.routing.result import Attempt, Routed
lazy from skillsd.routing.router import Router
lazy from skillsd.routing.scoring import Choice
lazy from skillsd.routing.workers import Work, Worker
lazy from skillsd.runtime.conversation import Conversation, Load, Turn
lazy from skillsd.runtime.skill_tools import SkillTools
lazy from skillsd.runtime.tool_definitions import ToolDefinition
lazy from skillsd.trigger.listing import Listing
lazy from skillsd.trigger.matching import Match
lazy from skillsd.version import __version__ as __version__

__all__ = [
    "AcceptReport",
    "Activation",
    "Actor",
    "Answer",
    "Approver",
    "Attempt",
    "CheckReport",
    "Choice",
    "ComponentStatus",
    "Conversation",
    "CreatedSkill",
    "Decision",
    "DoctorReport",
    "EmbeddingsState",
    "ErrorCode",
    "EvaluationPlan",
    "EvaluationResult",
    "Event",
    "Explanation",
    "Gate",
    "Host",
    "InstallError",
    "InstallReport",
    "LessonInfo",
    "Lessons",
    "Listing",
    "Load",
    "LocatedDiagnostic",
    "Match",
    "Notice",
    "OutdatedSkill",
    "PluginInfo",
    "Problem",
    "PushReport",
    "Question",
    "QuestionOption",
    "Rendered",
    "Routed",
    "Router",
    "RunResult",
    "ScriptReport",
    "SkillInfo",
    "SkillLocation",
    "SkillTools",
    "SkillsdError",
    "Snapshot",
    "SourceSkill",
    "TextDelta",
    "ToolCall",
    "ToolDefinition",
    "ToolResult",
    "TriggerTestReport",
    "Turn",
    "Usage",
    "UserQuestion",
    "Work",
    "Worker",
]
