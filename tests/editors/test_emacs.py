"""Tests of the Emacs package's completion, preview, expansion and errors in real Emacs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environment import REPOSITORY_ROOT, require_program
from tests.support.model_server import Fault

pytestmark = [pytest.mark.editors, pytest.mark.usefixtures("sample_project")]

TESTS_DIRECTORY = Path(__file__).parent
PACKAGE_PATH = REPOSITORY_ROOT / "editors/emacs/skillsd.el"
HOVER_SERVER_PATH = TESTS_DIRECTORY / "hover_server.py"
HOVER_SERVER_SETUP = f"""
(require 'eglot)
(add-to-list 'eglot-server-programs
             '((python-mode text-mode) "{sys.executable}" "{HOVER_SERVER_PATH}"))
(defun request-hover ()
  (wait-until (eglot-managed-p))
  (let ((position (eglot--TextDocumentPositionParams)))
    (plist-get (plist-get (jsonrpc-request (eglot-current-server) :textDocument/hover position)
                          :contents)
               :value)))
"""


def run_emacs(environment, script):
    """Install the package, run `script` in Emacs, and return the values passed to `set-result`."""
    script_path, results_path = environment.root / "script.el", environment.root / "results.json"
    # Install from a copy, because Emacs creates a lock file beside the source.
    package_copy = shutil.copy(PACKAGE_PATH, environment.root)
    install_form = f'(package-initialize) (package-install-file "{package_copy}")'
    header = ";; -*- lexical-binding: t; coding: utf-8 -*-"
    script_path.write_text(f"{header}\n{install_form}\n{script}\n(write-results)")
    arguments = ["-Q", "--batch", "-l", TESTS_DIRECTORY / "emacs_driver.el", "-l", script_path]
    process = subprocess.run(
        [require_program("emacs"), *arguments],
        cwd=environment.repo,
        env=os.environ | {"RESULTS_PATH": str(results_path)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=180,
    )
    assert process.returncode == 0, process.stderr[-3000:]
    compiler_warning = re.search(r"skillsd\.el:\d+", process.stderr)
    assert not compiler_warning, process.stderr
    return json.loads(results_path.read_text()) | {"messages": process.stderr}


def test_emacs_prose_buffer_supports_completion_preview_expansion_and_diagnostics(environment):
    result = run_emacs(
        environment,
        """
        (skillsd-mode)
        (find-file "prompt.md")
        (wait-until (eglot-managed-p))
        (insert "é😀 /shi")
        (completion-at-point)
        (set-result :completed (buffer-string))
        (insert " v2 \\"the 😀 fans\\"")
        (setq answers '("Preview /ship" "Expand /ship"))
        (call-interactively #'eglot-code-actions)
        (with-current-buffer (wait-until (get-buffer "*Skill Preview*"))
          (set-result :preview (buffer-string)))
        (call-interactively #'eglot-code-actions)
        (wait-until (buffer-contains-p "Ship"))
        (set-result :expanded (buffer-string))

        (find-file ".claude/skills/invalid/SKILL.md")
        (flymake-start)
        (set-result :diagnostics
                    (vconcat (mapcar #'flymake-diagnostic-text (wait-until (flymake-diagnostics)))))
        """,
    )
    assert result["completed"] == "é😀 /ship\n"
    assert result["preview"] == "Ship v2 to the 😀 fans 🚀"
    assert result["expanded"] == "é😀 Ship v2 to the 😀 fans 🚀\n"
    assert any("bad-value" in text and "spoon" in text for text in result["diagnostics"])


def test_emacs_source_file_activates_skill_and_keeps_its_language_server(environment):
    result = run_emacs(
        environment,
        HOVER_SERVER_SETUP
        + """
        (defun get-state ()
          (let ((skills (jsonrpc-request (skillsd--ensure-server) :workspace/executeCommand
                                         '(:command "skillsd.list" :arguments []))))
            (plist-get (seq-find (lambda (skill) (equal (plist-get skill :name) "py-style")) skills)
                       :state)))
        (add-hook 'python-mode-hook #'eglot-ensure)
        (add-hook 'text-mode-hook #'eglot-ensure)
        (skillsd-mode)
        (find-file "prompt.md")
        (run-hooks 'post-command-hook)
        (set-result :prose (request-hover))
        (set-result :before (get-state))

        (find-file "src/app.py")
        (run-hooks 'post-command-hook)
        (set-result :reason (cdr (assoc "py-style" (wait-until (skillsd-active-skills)))))
        (set-result :lighter (skillsd--format-lighter))
        (set-result :source (request-hover))
        (set-result :during (get-state))
        (kill-buffer)

        (find-file ".claude/skills/ship/SKILL.md")
        (wait-until (eglot-managed-p))
        (set-result :skill (plist-get (eglot--server-info (eglot-current-server)) :name))
        (set-result :after (get-state))
        """,
    )
    assert result["prose"] == result["source"] == "From the other server"
    assert result["skill"] == "skillsd"
    assert "src/app.py" in result["reason"]
    assert "**/*.py" in result["reason"]
    assert result["lighter"] == " Skills[py-style]"
    assert (result["before"], result["during"], result["after"]) == ("dormant", "active", "dormant")


def test_emacs_insert_prompts_with_argument_hint_and_denies_by_default(environment):
    result = run_emacs(
        environment,
        """
        (switch-to-buffer "notes")
        (setq answers '("ship" "v3 beta"))
        (call-interactively #'skillsd-insert)
        (wait-until (buffer-contains-p "Ship"))

        (setq answers '("Trust" ""))
        (with-current-buffer (messages-buffer) (let ((inhibit-read-only t)) (erase-buffer)))
        (skillsd-insert "/stamp")
        (with-current-buffer (messages-buffer) (wait-until (buffer-contains-p "skillsd: ")))
        (set-result :was-executed (if (file-exists-p "stamped") t :false))

        (insert "\\n")
        (setq answers '("Allow once"))
        (skillsd-insert "/stamp")
        (wait-until (buffer-contains-p "Stamped"))
        (set-result :text (buffer-string))
        """,
    )
    assert result["prompts"][1] == "Arguments (<version> [channel]): "
    assert "touch stamped && echo yes" in result["prompts"][3]
    assert result["was-executed"] is False
    assert result["text"] == "Ship v3 to beta 🚀\nStamped: yes"


def test_emacs_run_streams_output_until_stopped(environment, model):
    model.enqueue_responses("Shipped it.", Fault("length"), Fault("hang", "Thinking it over"))
    result = run_emacs(
        environment,
        """
        (skillsd-run "/ship v4 stable")
        (wait-until (buffer-contains-p "Done."))
        (set-result :output (buffer-string))
        (skillsd-run "/ship v4 beta")
        (wait-until (buffer-contains-p "Cut short."))
        (skillsd-run "/ship v5 stable")
        (wait-until (buffer-contains-p "Thinking it over"))
        (call-interactively (key-binding (kbd "C-c C-k")))
        (wait-until (buffer-contains-p "Stopped"))
        """,
    )
    assert "Shipped it." in result["output"]
    assert "Ship v4 to stable" in model.requests[0].text


def test_emacs_missing_executable_reports_error_and_opens_file(environment):
    result = run_emacs(
        environment,
        """
        (setq skillsd-program "no-such-skillsd")
        (skillsd-mode)
        (find-file "src/app.py")
        (set-result :mode (symbol-name major-mode))
        """,
    )
    assert result["mode"] == "python-mode"
    assert "pipx install ." in result["messages"]
    assert "no-such-skillsd" in result["messages"]
