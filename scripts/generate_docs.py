"""Regenerates the reference pages that are derived from the code.

python -m scripts.generate_docs
"""

from pathlib import Path

from scripts.docs.commands import render_commands_page
from scripts.docs.configuration import render_configuration_page
from scripts.docs.environment import render_environment_page
from scripts.docs.errors import render_errors_page
from scripts.docs.frontmatter import render_frontmatter_page
from scripts.docs.python_api import render_python_api_page
from scripts.docs.rules import render_rules_page

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "docs" / "reference"
RENDERERS_BY_FILE_NAME = {
    "commands.md": render_commands_page,
    "configuration.md": render_configuration_page,
    "environment.md": render_environment_page,
    "errors.md": render_errors_page,
    "frontmatter.md": render_frontmatter_page,
    "python-api.md": render_python_api_page,
    "rules.md": render_rules_page,
}


def main() -> None:
    for file_name, render_page in RENDERERS_BY_FILE_NAME.items():
        (REFERENCE_DIRECTORY / file_name).write_text(render_page(), encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
