"""Builders of zip and tar archives."""

import io
import tarfile
import zipfile


def _get_mode(text):
    return 0o755 if text.startswith("#!") else 0o644


def build_zip(members):
    """Return a zip archive of `members`, a mapping from name to text."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = _get_mode(text) << 16
            archive.writestr(info, text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def build_tar(members, compression="gz"):
    """Return a tar archive of `members`, each a text or a link's `(type, target)`, by name."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            info, data = tarfile.TarInfo(name), b""
            if isinstance(content, tuple):
                info.type, info.linkname = content
            else:
                data = content.encode()
                info.size, info.mode = len(data), _get_mode(content)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()
