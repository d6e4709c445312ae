"""Tests that rendering logs verdicts and exit codes, but no command or argument text."""


def test_render_logs_verdicts_and_exit_codes_without_text(environment):
    hook = {"type": "command", "command": "true TEXT_HOOK"}
    environment.write_settings(hooks={"PreSkillShellCommand": [{"hooks": [hook]}]})
    skill_path = environment.write_skill("s", "!`echo $0`", "allowed-tools: Bash(echo TEXT_*)")
    environment.trust_project()
    log_path = environment.root / "debug.log"
    environment.run_cli("render", "/s TEXT_ARGUMENT", env={"SKILLSD_LOG": str(log_path)})
    log = log_path.read_text()
    assert "gate.decided kind='command' verdict='allow'" in log
    assert "hook.exited event='PreSkillShellCommand'" in log
    assert "settings.json' exit_code=0" in log
    assert f"command.exited path={str(skill_path)!r}" in log
    assert "TEXT_" not in log
