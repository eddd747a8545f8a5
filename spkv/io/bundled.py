"""The recipes and configurations that come with spkv."""

from itertools import count
from pathlib import Path

from spkv.base.errors import UserError, examples
from spkv.io.atomic import atomic_path
from spkv.io.header import digest_of
from spkv.io.lineage import digest_json

FOLDERS = ("recipes", "conf")


def bundled_root() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def copy_bundled(folder: Path, force: bool) -> int:
    """Return the number of files written."""
    root = bundled_root()
    sources = sorted(path for name in FOLDERS for path in (root / name).rglob("*"))
    files = {folder / p.relative_to(root): p.read_bytes() for p in sources if p.is_file()}
    if not files:
        raise UserError(f"{root} holds no recipes; install spkv again")
    wanted = {p: text for p, text in files.items() if not p.is_file() or p.read_bytes() != text}
    if (edited := [path for path in wanted if path.is_file()]) and not force:
        raise UserError(
            f"{len(edited)} files differ from this spkv's ({examples(list(map(str, edited)))}); "
            "name another folder, or give --force, which keeps each as NAME.old"
        )
    for path in edited:
        backups = (path.with_name(f"{path.name}.old{number or ''}") for number in count())
        path.rename(next(backup for backup in backups if not backup.exists()))
    for path, content in wanted.items():
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)
            if content.startswith(b"#!"):  # installers do not all keep modes
                mode = temporary.stat().st_mode
                temporary.chmod(mode | (mode & 0o444) >> 2)
    return len(wanted)


def digest_copy(folder: Path) -> str:
    return digest_json([digest_of(folder / name) for name in FOLDERS])
