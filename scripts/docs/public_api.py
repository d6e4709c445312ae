"""The members of the exported classes that the reference documents and tests/surface records."""

DOCUMENTED_MEMBERS = {
    "Host": "active_skills check conversation create_skill doctor explain install lessons match "
    "preview problems prompt push remove render render_blocking router run run_script set_enabled "
    "skills sync test_triggers trust update watch accept configure_plugin disable_embeddings "
    "enable_embeddings evaluate import_skills install_plugins list_source_skills outdated "
    "plan_evaluation plugins remove_plugins set_plugin_enabled",
    "CheckReport": "to_json to_sarif",
    "CreatedSkill": "to_json",
    "DoctorReport": "to_json",
    "InstallError": "reports",
    "InstallReport": "to_json",
    "PushReport": "to_json",
    "ScriptReport": "to_json",
    "TriggerTestReport": "to_json",
    "Conversation": "adopt after_compaction close gate load observers permit prompt touch "
    "user_message",
    "Conversation.gate()": "command filter_output read tool write",
    "Host.active_skills()[].skill": "name",
    "Host.lessons()": "all delete problems promote restore retire",
    "Load": "name tokens",
    "Question": "answers text",
    "Rendered": "message",
    "Router": "handbook run run_batch scores",
    "SkillTools": "call definitions touch",
    "SkillsdError": "code details message",
    "ToolDefinition": "input_schema",
}
DOCUMENTED_CONSTRUCTORS = ("Host", "Router", "SkillTools", "SkillsdError")
#: The number of public parameters, for the functions whose later parameters are internal.
PUBLIC_PARAMETER_COUNTS = {
    "Conversation.gate().command()": 1,
    "Conversation.gate().read()": 1,
    "Conversation.gate().tool()": 1,
    "Conversation.gate().write()": 1,
    "Conversation.load()": 3,
    "SkillTools()": 2,
    "SkillTools.touch()": 1,
}
#: These fields are public, but the types of their values are internal.
OPAQUE_FIELDS = ("Rendered.document", "Rendered.grants", "Rendered.removals", "Rendered.skill")
