"""The client-neutral form of a hook's event and reply, and of a client's own skill support."""

from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from skillsd.catalog.skill import Actor
lazy from skillsd.format.irregularities import Irregularity

#: `delegation` is the start or end of a subagent whose events look like those of its parent.
type EventKind = Literal[
    "session_start", "prompt", "before_tool", "permission", "after_tool", "compaction", "delegation"
]

type _Irregularities = tuple[Irregularity, ...]

#: The start of the result with which the MCP server leaves a load to the client's hook.
DEFERRED_LOAD_TEXT = "skillsd's hook adds the skill after this result."


class ToolCall(NamedTuple):
    """A tool call of the client's model."""

    #: `skill` is the client's own skill tool, and `load` skillsd's `load_skill`. `message` sends
    #: text that may come back as a prompt.
    kind: Literal["read", "write", "shell", "skill", "load", "message"]
    #: The command, the skill's name or the message.
    text: str = ""
    #: Absolute, or relative to the event's `cwd`.
    paths: tuple[str, ...] = ()
    #: A skill's arguments, or the directory of a shell command.
    arguments: str = ""
    #: Whether the client has rejected a skill call, because it does not know the skill.
    is_unknown: bool = False


def _is_never_read_only() -> bool:
    return False


class ClientEvent(NamedTuple):
    kind: EventKind
    session_id: str
    cwd: str
    #: Identifies a subagent that shares `session_id` with its parent.
    agent_id: str = ""
    #: Equal for two deliveries of one event.
    event_id: str = ""
    prompt: str = ""
    #: Who wrote `prompt`. Only the adapter sets it.
    author: Actor = "model"
    #: Whether `prompt` may invoke a skill. False if a later event will report the invocation.
    may_invoke: bool = True
    #: Whether the client has itself expanded `prompt` as a command, which proves its author.
    is_expanded: bool = False
    #: Whether the client's plan mode lasts from this prompt until the next.
    starts_plan_turn: bool = False
    calls: tuple[ToolCall, ...] = ()
    #: Returns whether the client is in a plan or read-only mode. It may read files.
    is_read_only: Callable[[], bool] = _is_never_read_only
    #: Whether the conversation has just been compacted.
    is_compacted: bool = False
    #: A number that changes after each compaction, for a client with no event for it.
    compaction_marker: int = 0


class ClientReply(NamedTuple):
    #: Text for the model: the listing, suggestions, activations and restored skills.
    context: str = ""
    #: Text for the model: the skill that this event invokes or loads, or why it cannot.
    skill_text: str = ""
    #: The reason to refuse the tool call, which the model reads.
    denial: str = ""
    #: Whether a loaded skill's `allowed-tools` approve the call.
    is_approved: bool = False
    #: Text for the user.
    notice: str = ""
    #: Whether an earlier delivery of the event has been answered instead.
    is_duplicate: bool = False

    @property
    def model_text(self) -> str:
        return "\n\n".join(filter(None, (self.skill_text, self.context)))


class NativeSupport(NamedTuple):
    """What a client does with skills by itself."""

    client: str
    #: Tells the model how to load a skill that skillsd lists.
    load_instruction: str = "To load one, read its file."
    #: The name of the tool that starts a subagent, if it is known.
    subagent_tool: str = ""
    #: The characters that may start an invocation.
    invocation_prefixes: str = "/"
    #: The character that invokes one of the client's own skills inside a sentence, if any.
    mention_prefix: str = ""
    #: The absolute paths of the user-level skill directories that the client reads.
    user_directories: Collection[str] = ()
    #: The project's skill and command directories that it reads, such as `.agents/skills`.
    project_directories: Collection[str] = ()
    #: Whether it also reads those of the start directory's ancestors, and grouping directories.
    reads_ancestors: bool = True
    reads_groups: bool = True
    #: It does not list a skill whose file has one of these.
    rejected_irregularities: _Irregularities = ()
    #: The characters of a skill's `name` that it replaces with `-`.
    replaced_name_characters: str = ""
    #: Whether it lists each of several skills that declare one name.
    lists_duplicate_names: bool = False
    lists_descriptions: bool = True
    #: Whether it omits a `disable-model-invocation` skill from its listing.
    hides_user_only: bool = False
    #: Whether it adds a skill's unrendered file to the prompt that names the skill.
    expands_invocations: bool = False
    #: Whether it renders, activates and restores its own skills and plugins, as Claude Code does.
    renders: bool = False
    #: The names or paths of skills that skillsd has hidden from the client.
    hidden_keys: Collection[str] = ()
    #: The names of skills that the user has disabled in the client.
    disabled_names: Collection[str] = ()
