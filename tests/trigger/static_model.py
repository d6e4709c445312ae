"""Writes a small static embedding model."""

import json

import numpy as np

#: The words of each group share a vector.
SYNONYM_GROUPS = [
    "deploy ship разверни",
    "service app приложение",
    "merge combine",
    "forms paperwork",
    "slow sluggish",
    "weather погода",
]


def build_tokenizer_json(kind, subwords):
    """Return a `tokenizer.json` whose token 0 is unknown. `▁` marks the start of a word."""
    if kind == "Unigram":
        vocabulary = [[text, -2 - number % 7] for number, text in enumerate(["[UNK]", *subwords])]
        model = {"unk_id": 0, "vocab": vocabulary}
        pre_tokenizer = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
    else:
        texts = (text[1:] if text[0] == "▁" else f"##{text}" for text in subwords)
        model = {
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {text: number for number, text in enumerate(["[UNK]", *texts])},
        }
        pre_tokenizer = {"type": "BertPreTokenizer"}
    return json.dumps(
        {
            "version": "1.0",
            "added_tokens": [],
            "normalizer": {"type": "NFKC"},
            "pre_tokenizer": pre_tokenizer,
            "model": {"type": kind, **model},
        }
    )


def write_model(directory, kind="Unigram", *, is_quantized=False):
    """Write a model of `SYNONYM_GROUPS` to `directory`, and return `directory`."""
    rows = {
        f"▁{word}": row for row, group in enumerate(SYNONYM_GROUPS, 1) for word in group.split()
    }
    vectors, mapping = np.eye(len(SYNONYM_GROUPS) + 1), np.array([0, *rows.values()])
    tensors = {"embeddings": ("F32", vectors[mapping].astype("<f4"))}
    if is_quantized:
        tensors = {
            "embeddings": ("I8", vectors.astype("i1")),
            "mapping": ("I64", mapping.astype("<i8")),
            "weights": ("F64", np.ones(len(mapping), "<f8")),
        }
    header, data = {}, b""
    for name, (dtype, tensor) in tensors.items():
        offsets = [len(data), len(data) + tensor.nbytes]
        header[name] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.tobytes()
    header_bytes = json.dumps(header).encode()
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "model.safetensors").write_bytes(
        len(header_bytes).to_bytes(8, "little") + header_bytes + data
    )
    (directory / "tokenizer.json").write_text(build_tokenizer_json(kind, list(rows)))
    return directory
