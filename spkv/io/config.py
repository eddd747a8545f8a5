"""Kaldi's configuration files: one `--name=value` a line, and `#` comments."""

import re
from collections.abc import Collection
from pathlib import Path

from spkv.base.errors import UserError, quoted, suggestion
from spkv.io.lists import read_lines

_SETTING = re.compile(r"--([\w-]+)(?:(?:\s*=\s*|\s+)(?!--)(.*))?")
_COMMENT = re.compile(r"(^|\s)#.*")


def read_config(path: Path, known: Collection[str]) -> list[tuple[str, str]]:
    """The (name, value) settings in order. Names have dashes; a bare `--flag` means true."""
    settings = []
    for number, line in read_lines(path):
        if not (text := _COMMENT.sub("", line).strip()):
            continue
        if not (match := _SETTING.fullmatch(text)):
            raise UserError(f"{path}, line {number}: expected --name=value, found {quoted(text)}")
        name, value = match[1].lower().replace("_", "-"), match[2]
        if name not in known:
            hint = suggestion(f"--{name}", (f"--{option}" for option in known))
            raise UserError(f"{path}, line {number}: unknown option --{name}{hint}")
        if value and len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
            value = value[1:-1]
        settings.append((name, "true" if value is None else value))
    return settings
