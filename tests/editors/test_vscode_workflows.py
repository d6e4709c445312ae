"""Tests of conversations, installs and renames in VS Code. One window serves every scenario."""

import re

import pytest
from playwright.sync_api import expect

from tests.editors.vscode_driver import open_vscode
from tests.support.builders import make_skill_text
from tests.support.environment import wait_until
from tests.support.evaluation_helpers import answer_with_skill, make_cases, write_skill_with_cases
from tests.support.model_server import Fault, make_tool_call
from tests.support.plugin_builders import make_shop_files

pytestmark = [pytest.mark.editors, pytest.mark.usefixtures("sample_project")]

#: VS Code hides a warning notification after 12 seconds.
NOTIFICATION_TIMEOUT_MS = 13_000


def check_question_stays_and_double_click_expands_once(window, environment, model):
    lens = window.page.locator(".codelens-decoration").get_by_text("Expand /count")
    window.click_lens("Expand /count", window.status_bar.get_by_text("needs your answer"))
    lens.dblclick()
    window.answer_question(str(environment.repo), "Trust")
    expect(window.get_question("echo run >> runs")).to_have_count(1)
    window.page.wait_for_timeout(NOTIFICATION_TIMEOUT_MS)
    window.answer_question("echo run >> runs", "Always allow")
    expect(window.editor).to_contain_text("Counted")
    assert (environment.repo / "runs").read_text() == "run\n"
    expect(window.run_panel.locator(".question")).to_have_count(0)


def check_insert_from_preview_or_output_lands_in_document(window, environment, model):
    window.editor.click(position={"x": 300, "y": 5})
    window.run_skill("greet", "Preview", "preview")
    window.editor_area.get_by_text("Hello preview").click()
    window.run_skill("greet", "Insert", "one")
    document = window.editor_area.locator(".view-lines", has_text="Counted")
    expect(document).to_contain_text("Hello one")
    window.run_command("Output: Focus on Output View")
    window.run_skill("greet", "Insert", "two")
    expect(document).to_contain_text("Hello two")
    window.run_command("File: Save All Files")
    window.close_editors()


def check_conversation_shows_diff_question_and_follow_up(window, environment, model):
    path = environment.repo / "src/app.py"
    question = {"question": "Which name?", "options": [{"label": "Ada"}, {"label": "Bo"}]}
    model.enqueue_responses(
        make_tool_call("Read", file_path=str(path)),
        make_tool_call("Edit", file_path=str(path), old_string="hello", new_string="goodbye"),
        make_tool_call("AskUserQuestion", questions=[question]),
        "Edited. <b>More?</b>",
        Fault("length", "Half a sen"),
    )
    window.open_file("src/app.py")
    window.editor.get_by_text("hello").dblclick()
    window.run_skill("greet", "Run", "you")
    expect(window.page.locator(".monaco-diff-editor")).to_contain_text(re.compile("hello.*goodbye"))
    assert re.search(r"src/app\.py.*<selection>\\nhello\\n", model.requests[0].text)
    window.answer_question("app.py", "Allow once")
    window.get_question("Which name?").get_by_text("Bo").click()
    window.answer_question("Which name?", "Answer")
    expect(window.run_panel).to_contain_text(re.compile(r"Edited\. <b>More\?</b>.*Done\."))
    assert '"Bo"' in model.tool_results[-1]
    expect(window.page.locator(".tab", has_text="proposed")).to_have_count(0)
    expect(window.editor).to_contain_text("goodbye")

    window.run_panel.get_by_label("Message").fill("Say more")
    window.keyboard.press("Enter")
    expect(window.run_panel).to_contain_text(re.compile("Half a sen.*Cut short"))
    assert re.search("Hello you.*Edited.*Say more", model.requests[-1].text)


def check_stopped_run_withdraws_question(window, environment, model):
    model.enqueue_responses(make_tool_call("Bash", command="touch withdrawn"))
    window.run_skill("greet", "Run", "again")
    expect(window.get_question("touch withdrawn")).to_be_visible()
    window.run_panel.get_by_role("button", name="Stop").click()
    expect(window.run_panel).to_contain_text("Stopped.")
    expect(window.run_panel.locator(".question")).to_have_count(0)
    assert not (environment.repo / "withdrawn").exists()
    window.run_command("View: Toggle Panel Visibility")
    window.close_editors()


def check_rows_show_description_and_broken_state(window, environment, model):
    window.show_skills_view()
    expect(window.get_row("manual")).to_contain_text("user only · About manual")
    expect(window.get_row("unclosed")).to_contain_text("broken · The frontmatter has no closing")


def check_click_during_reload_reaches_its_row(window, environment, model):
    for index in range(4):
        environment.write_skill("stamp", frontmatter=f"description: Revision {index}")
        window.page.wait_for_timeout(50 * (index + 2))  # the view reloads after 100 ms
        window.click_inline_action(window.get_row("greet"), "Run Skill")
        expect(window.quick_pick).to_contain_text("/greet")
        window.cancel_input()
    expect(window.get_row("stamp")).to_contain_text("Revision 3")


def check_nested_skill_is_dormant_after_its_tabs_close(window, environment, model):
    window.open_file("web/page.ts")
    window.status_bar.get_by_text("web-style").click()
    window.pick_item("web-style")
    expect(window.editor).to_contain_text("About web-style")
    expect(window.get_row("web-style")).to_be_visible()
    window.close_editors()
    expect(window.get_row("web-style")).to_have_count(0, timeout=30_000)


def check_new_skill_validates_name_and_offers_no_removal(window, environment, model):
    window.run_command("Skills: New Skill…")
    window.pick_item("Project")
    window.submit_input("A name", "Bad Name")
    expect(window.quick_pick).to_contain_text("is not portable")
    expect(window.quick_input).to_have_value("Bad Name")
    window.quick_input.fill("draft")
    window.submit_input("A name", "draft")
    expect(window.editor).to_contain_text("# Draft")
    window.get_row("draft").click(button="right")
    expect(window.page.get_by_role("menuitem", name="Disable")).to_be_visible()
    expect(window.page.get_by_role("menuitem", name="Remove")).to_have_count(0)
    window.keyboard.press("Escape")


def check_rename_from_markdown_and_from_name_field_is_saved(window, environment, model):
    skills_directory, notes_path = (
        environment.repo / ".claude/skills",
        environment.repo / "notes.md",
    )

    def is_renamed(name):
        path = skills_directory / name / "SKILL.md"
        is_declared = path.exists() and f"name: {name}\n" in path.read_text()
        return is_declared and (environment.repo / "AGENTS.md").read_text() == f"Run /{name} now\n"

    window.open_file("notes.md")
    window.editor.get_by_text("/tea").click()
    window.keyboard.press("Home")
    window.keyboard.press("ArrowRight")
    window.keyboard.press("F2")
    rename_input = window.page.locator(".rename-input")
    expect(rename_input).to_have_value("tea")
    rename_input.fill("chai")
    rename_input.press("Enter")
    wait_until(lambda: is_renamed("chai") and notes_path.read_text() == "/chai\n")

    window.get_row("chai").click()
    window.editor.get_by_text("chai", exact=True).dblclick()
    window.keyboard.insert_text("mate")
    expect(window.editor_area.locator(".squiggly-warning")).to_be_attached()
    window.apply_code_action("Rename the skill to /mate")
    wait_until(lambda: is_renamed("mate"))
    assert not (skills_directory / "chai").exists()
    window.close_editors()


def select_source(window, command, source, *names):
    window.run_command(command)
    window.submit_input("A git source", str(source))
    window.pick_item("Project")
    for name in names:
        window.quick_pick.locator(".monaco-list-row", has_text=name).click()
    window.quick_pick.get_by_role("button", name="OK").click()


def check_install_selects_several_and_explains_unusable_skills(window, environment, model):
    source = environment.root / "source"
    select_source(window, "Skills: Install Skill…", source, "About a00", "About a01", "About a02")
    expect(window.quick_pick).to_contain_text("Install 3 skills?")
    expect(window.quick_pick.locator(".focused .label-name").first).to_have_text("Install")
    window.quick_input.press("Enter")
    expect(window.get_notification("a01 is installed, but shadowed")).to_contain_text("personal")
    window.get_notification("a02 is installed, but disabled").get_by_text(
        "Enable", exact=True
    ).click()
    expect(window.get_row("a02")).to_contain_text("About a02")
    assert not (environment.repo / ".claude/skills/a03").exists()


def check_update_is_marked_and_applied(window, environment, model):
    environment.write_skill("a00", "New body", under=environment.root / "source")
    window.run_command("Skills: Check for Updates")
    expect(window.get_row("a00")).to_contain_text("update available")
    window.click_inline_action(window.get_row("a00"), "Update")
    expect(window.get_row("a00")).not_to_contain_text("update available")
    assert "New body" in (environment.repo / ".claude/skills/a00/SKILL.md").read_text()


def check_plugin_is_installed_disabled_and_removed(window, environment, model):
    select_source(window, "Skills: Install Plugin…", environment.root / "shop", "kit")
    expect(window.quick_pick).to_contain_text("Install kit?")
    window.pick_item("Install")
    window.run_command("Skills: Filter Skills…")
    window.submit_input("Filter skills", "kit")
    expect(window.get_row("Project")).to_have_count(0)  # the rows no longer move
    expect(window.get_row("kit")).to_contain_text("1.2.0 · A kit")
    expect(window.get_row("kit:plan")).to_be_visible()
    window.click_context_menu(window.get_row("kit"), "Disable")
    expect(window.get_row("kit")).to_contain_text("disabled")
    window.click_inline_action(window.get_row("kit"), "Enable")
    expect(window.get_row("kit")).not_to_contain_text("disabled")
    window.click_context_menu(window.get_row("kit"), "Remove…")
    window.click_dialog_button("Remove")
    expect(window.get_row("kit")).to_have_count(0)


def check_client_is_connected_and_disconnected(window, environment, model):
    row = window.get_row("Codex")
    expect(row).to_contain_text("not connected")
    window.click_inline_action(row, "Connect")
    expect(window.get_notification("Connected Codex")).to_contain_text("/hooks")
    expect(row).not_to_contain_text("not connected")
    hooks_path = environment.home / ".codex/hooks.json"
    assert "skillsd" in hooks_path.read_text()
    window.click_context_menu(row, "Disconnect")
    expect(row).to_contain_text("not connected")
    assert not hooks_path.exists()


def check_evaluate_lens_shows_the_report(window, environment, model):
    path = write_skill_with_cases(environment, make_cases(1)) / "SKILL.md"
    model.default_response = answer_with_skill
    window.close_editors()
    window.open_file(str(path))
    progress = window.page.get_by_text("Evaluating the skill")  # a fast run never shows it
    window.click_lens("Evaluate", progress.or_(window.page.get_by_text("(evaluation)")).first)
    webview = window.page.frame_locator("iframe.webview:not([src*='purpose=webviewView'])")
    expect(webview.frame_locator("#active-frame").locator("#answer dl")).to_contain_text("+0.50")
    window.close_editors()


def check_set_path_opens_remote_setting(window, environment, model):
    window.run_command("Skills: Set Executable Path")
    expect(window.page.locator(".settings-editor")).to_contain_text("The absolute path of the")


SCENARIOS = [value for name, value in globals().items() if name.startswith("check_")]


def write_project(environment):
    environment.write_file("prompt.md", "/count\n")
    environment.write_skill("count", "Counted !`echo run >> runs`")
    environment.write_skill("greet", "Hello $0")
    environment.write_skill("manual", frontmatter="disable-model-invocation: true")
    environment.write_file(".claude/skills/unclosed/SKILL.md", "---\ndescription: D\nBody\n")
    environment.write_skill("web-style", under="web/.claude/skills")
    environment.write_file("web/page.ts", "export {}\n")
    environment.write_file(".claude/skills/tea/SKILL.md", make_skill_text("tea", "Brew."))
    environment.write_file("notes.md", "/tea\n")
    environment.write_file("AGENTS.md", "Run /tea now\n")
    for index in range(15):
        environment.write_skill(f"a{index:02}", under=environment.root / "source")
    environment.write_skill("a01", under="~/.claude/skills")
    environment.write_layer("local", {"skillOverrides": {"a02": "off"}})
    plugins = {"kit": {"version": "1.2.0", "description": "A kit"}, "other": {}}
    for path, content in make_shop_files(plugins).items():
        environment.write_file(environment.root / "shop" / path, content)
    (environment.home / ".codex").mkdir()


def test_vscode_workflows_complete_in_one_window(environment, vsix, model):
    write_project(environment)
    with open_vscode(environment, vsix, "prompt.md") as window:
        for check_scenario in SCENARIOS:
            check_scenario(window, environment, model)
