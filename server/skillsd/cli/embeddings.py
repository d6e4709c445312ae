"""The `embeddings` commands."""

import os

import click

from skillsd.api.embeddings import DEFAULT_MODEL
from skillsd.api.host import Host
from skillsd.cli import output
from skillsd.cli.options import json_option


@click.group("embeddings")
def manage_embeddings() -> None:
    """Match paraphrases and other languages with a local embedding model."""


@manage_embeddings.command("enable", epilog=f"The default is {DEFAULT_MODEL}, a 530 MB download.")
@click.argument("model", metavar="[MODEL or DIRECTORY]", required=False)
@json_option
def enable_embeddings(model: str | None, as_json: bool) -> None:
    """Download a model2vec MODEL from the Hugging Face hub, or use the one in DIRECTORY.

    It needs the `semantic` extra. Prompts are embedded on this machine.
    """
    # Otherwise huggingface_hub reports to the hub which agent runs this command.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    state = Host().enable_embeddings(model)
    if as_json:
        output.print_json(state._asdict())
    else:
        output.print_text(f"Enabled embeddings with {state.model} in {state.path}")


@manage_embeddings.command("disable")
@json_option
def disable_embeddings(as_json: bool) -> None:
    """Match by words alone. The model's files are kept."""
    state = Host().disable_embeddings()
    if as_json:
        output.print_json(state._asdict())
    elif state.model:
        output.print_text(f"Disabled embeddings. The model remains in {state.directory}")
    else:
        output.print_text("Embeddings are already disabled.")
