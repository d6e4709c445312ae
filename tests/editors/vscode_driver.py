"""Drives VS Code, as code-server in Chromium, with the packaged extension installed."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from tests.support.environment import REPOSITORY_ROOT, require_program, wait_until

TIMEOUT_MS = 75_000
USER_SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "workbench.startupEditor": "none",
    "workbench.enableExperiments": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "extensions.autoUpdate": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "json.schemaDownload.enable": False,
    "npm.fetchOnlinePackageInfo": False,
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    # Without a GPU, animations consume CPU time and slow the test.
    "workbench.reduceMotion": "on",
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "workbench.hover.delay": 10_000_000,  # A tooltip could cover a click target.
    "workbench.quickOpen.closeOnFocusLost": False,  # A refreshed view takes the focus.
    "files.autoSave": "off",
    "security.workspace.trust.startupPrompt": "never",
}
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def build_vsix(directory):
    """Type-check and package a copy of the extension in `directory`, and return the VSIX path.

    The copy uses the `node_modules` directory that contains `vsce`.
    """
    vsce_path = Path(require_program("vsce")).resolve()
    node_modules = next(parent for parent in vsce_path.parents if parent.name == "node_modules")
    ignored = shutil.ignore_patterns("node_modules", "dist", "*.vsix")
    shutil.copytree(
        REPOSITORY_ROOT / "editors/vscode", directory, ignore=ignored, dirs_exist_ok=True
    )
    (directory / "node_modules").symlink_to(node_modules)
    command = [require_program("npm"), "run", "--no-update-notifier", "vsix"]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return directory / "skillsd.vsix"


@contextmanager
def _run_code_server(environment, vsix, trusted):
    """Install `vsix`, start code-server, and yield its `host:port`."""
    data_directory, log_path = environment.root / "vscode", environment.root / "code-server.log"
    command = [
        require_program("code-server"),
        "--user-data-dir",
        data_directory,
        "--extensions-dir",
        data_directory / "ext",
    ]
    node_cache = str(environment.root.parent / "node-cache")
    env = os.environ | {"EXTENSIONS_GALLERY": "{}", "NODE_COMPILE_CACHE": node_cache}
    subprocess.run([*command, "--install-extension", vsix], env=env, check=True, timeout=300)
    command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-telemetry"]
    command += ["--disable-update-check", "--disable-getting-started-override"]
    if trusted:
        command.append("--disable-workspace-trust")
    with log_path.open("w") as output:
        server = subprocess.Popen(
            command, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield wait_until(lambda: re.search(r"127\.0\.0\.1:[1-9]\d*", log_path.read_text()), 120)[0]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def open_vscode(environment, vsix, relative_path, *, trusted=True, chat=False, settings=None):
    """Open `relative_path` in the project, and yield the `Window`. Save a screenshot on failure."""
    user_settings = USER_SETTINGS | {"chat.disableAIFeatures": not chat}
    environment.write_file(environment.root / "vscode/User/settings.json", user_settings)
    environment.write_file(environment.root / "vscode/Machine/settings.json", settings or {})
    with ExitStack() as stack:
        chromium = require_program("chromium")
        host = stack.enter_context(_run_code_server(environment, vsix, trusted))
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        stack.callback(browser.close)
        page = browser.new_page(
            viewport={"width": 1200, "height": 720},
            permissions=["clipboard-read", "clipboard-write"],
        )
        page.set_default_timeout(TIMEOUT_MS)
        expect.set_options(timeout=TIMEOUT_MS)
        payload = json.dumps(
            [["openFile", f"vscode-remote://{host}{environment.repo / relative_path}"]]
        )
        query = urlencode({"folder": environment.repo, "payload": payload})
        try:
            page.goto(f"http://{host}/?{query}")
            page.wait_for_selector(".view-line")
            yield Window(page)
        except Exception as error:
            page.screenshot(path=environment.root / "failure.png")
            error.add_note(f"Screenshot: {environment.root / 'failure.png'}")
            raise


class Window:
    """A page object for the keyboard and mouse actions in a VS Code window."""

    def __init__(self, page):
        self.page, self.keyboard = page, page.keyboard
        # A hidden widget keeps its last content, which would satisfy an expectation too early.
        self.quick_pick = page.locator(".quick-input-widget:visible")
        self.quick_input = self.quick_pick.locator("input[type=text]")
        self.editor = page.locator(".editor-group-container.active .view-lines")
        self.editor_area = page.locator(".part.editor")
        self.status_bar = page.locator(".statusbar")
        self.sidebar = page.locator(".part.sidebar")
        webview = page.frame_locator("iframe.webview[src*='purpose=webviewView']")
        self.run_panel = webview.frame_locator("#active-frame").locator("body")

    def _accept_item(self, query, label):
        """Type `query`, wait until the item `label` has focus, and press Enter.

        The list recycles its row elements, so a click could select a different item.
        """
        self.quick_input.fill(query)
        focused_item = self.quick_pick.locator(".monaco-list-row.focused .label-name").first
        expect(focused_item).to_contain_text(label)
        self.quick_input.press("Enter")

    def run_command(self, title):
        self.keyboard.press("F1")
        self._accept_item(f">{title}", title)

    def pick_item(self, label):
        expect(self.quick_pick.locator(".label-name", has_text=label).first).to_be_visible()
        self._accept_item(label, label)

    def submit_input(self, prompt, text):
        expect(self.quick_pick.locator(".quick-input-message", has_text=prompt)).to_be_visible()
        self.quick_input.fill(text)
        self.quick_input.press("Enter")

    def cancel_input(self):
        self.quick_input.press("Escape")
        expect(self.quick_pick).to_be_hidden()

    def open_file(self, path):
        self.keyboard.press("Control+P")
        self._accept_item(path, os.path.basename(path))

    def click_lens(self, title, expected_element):
        """Click the code lens `title` until the locator `expected_element` is visible.

        Lenses are re-rendered while other extensions start, which can discard a click.
        """
        lens = self.page.locator(".codelens-decoration").get_by_text(title)
        expect(lens).to_be_visible()
        for _ in range(10):
            with suppress(PlaywrightTimeout):
                lens.click(timeout=3000)
            with suppress(PlaywrightTimeout):
                expected_element.wait_for(timeout=3000)
                break
        expect(expected_element).to_be_visible()

    def apply_code_action(self, title):
        """Apply the first code action, `title`. A new diagnostic can cancel the request for it."""
        action = self.page.locator(".action-widget .monaco-list-row.focused")
        for _ in range(10):
            self.keyboard.press("Control+.")
            with suppress(PlaywrightTimeout):
                action.wait_for(timeout=3000)
                break
        expect(action).to_contain_text(title)
        self.keyboard.press("Enter")

    def show_skills_view(self):
        self.page.locator(".activitybar").get_by_role("tab", name="Skills").click()

    def get_row(self, name):
        label = self.page.locator(".label-name").get_by_text(name, exact=True)
        return self.sidebar.get_by_role("treeitem").filter(has=label)

    def click_inline_action(self, row, action):
        row.hover()
        row.get_by_role("button", name=action).click()

    def click_context_menu(self, row, action):
        row.click(button="right")
        item = self.page.get_by_role("menuitem", name=action)
        item.hover()
        expect(item).to_be_focused()
        self.keyboard.press("Enter")

    def get_question(self, text):
        return self.run_panel.locator(".question", has_text=text)

    def answer_question(self, text, button):
        self.get_question(text).get_by_role("button", name=button, exact=True).click()

    def run_skill(self, name, action, arguments="", hint="optional"):
        self.run_command("Skills: Run Skill…")
        self.pick_item(name)
        self.submit_input(hint, arguments)
        self.pick_item(action)

    def close_editors(self):
        expect(self.page.locator(".part.editor .tab.dirty")).to_have_count(0)
        self.run_command("View: Close All Editors")
        expect(self.page.locator(".part.editor .tab")).to_have_count(0)

    def get_notification(self, text):
        return self.page.locator(".notification-toast", has_text=text)

    def click_dialog_button(self, button):
        self.page.locator(".monaco-dialog-box").get_by_role("button", name=button).click()
