"""Reading text, and writing files so that a crash leaves the old content or the new."""

import json
import os
from pathlib import Path
from typing import Any


def decode(data: bytes, errors: str = "strict") -> str:
    return data.decode(json.detect_encoding(data), errors)


def encode_json(value: Any, indent: int | None = None) -> bytes:
    # JavaScript can store half a surrogate pair; backslashreplace writes it back as the same JSON escape.
    return (json.dumps(value, ensure_ascii=False, indent=indent) + "\n").encode(errors="backslashreplace")


def to_os(text: str) -> str:
    """A name from one of our files as a path or argument, in any locale. Names on disk are taken to be UTF-8."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


def from_os(name: str) -> str:
    return os.fsencode(name).decode(errors="surrogateescape")


def make_private_folder(folder: Path) -> None:
    """Create a folder for a store or its records, which neither other users nor git should see."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / ".gitignore").write_bytes(b"*\n")


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    """Replace the file that `path` leads to. Its writers take turns, so a temporary file left by a crash is reused."""
    real = path.resolve()
    temporary = real.with_name(f".{real.name}.cronctl-tmp")
    try:
        temporary.unlink(missing_ok=True)
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if os.geteuid() == 0 and real.exists():  # under sudo, the owner must still be able to read it
                os.fchown(file.fileno(), real.stat().st_uid, real.stat().st_gid)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(real)
    finally:
        temporary.unlink(missing_ok=True)
    folder = os.open(real.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def state_folder() -> Path:
    """Where this machine keeps apply records and the gateway device key."""
    if chosen := os.environ.get("CRONCTL_STATE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_state_path("cronctl")


def make_state_folder(folder: Path) -> None:
    state_folder().parent.mkdir(parents=True, exist_ok=True)  # shared with other programs, so not made private
    make_private_folder(folder)


def short_path(path: Path | str) -> str:
    """A path as a person here would write it."""
    path = Path(path)
    for base, prefix in ((Path.cwd(), ""), (Path.home(), "~/")):
        if path.is_relative_to(base) and base != base.parent:
            return prefix + from_os(str(path.relative_to(base)))
    return from_os(str(path))
