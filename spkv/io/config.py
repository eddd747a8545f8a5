"""Kaldi's configuration files: one `--name=value` a line, and `#` comments."""

import re
from collections.abc import Collection
from pathlib import Path

from spkv.base.errors import LONGEST_QUOTE, UserError, quoted, suggestion
from spkv.io.lists import read_lines

_SETTING = re.compile(r"--([\w-]+)(?:(?:\s*+=\s*+|\s++)(.*))?")
_BEFORE_COMMENT = re.compile(r"""(?:[^#]*?[=\s]"[^"]*"|[^#]*?[=\s]'[^']*')?[^#]*""")
_ANOTHER_OPTION = re.compile(r"(^|\s)--\w")


def read_config(path: Path, known: Collection[str]) -> list[tuple[str, str]]:
    """The (name, value) settings in order. Names have dashes; a bare `--flag` means true."""
    settings = []
    for number, line in read_lines(path):
        place, code = f"{path}, line {number}", _BEFORE_COMMENT.match(line)
        # Lines pasted from a script end in a backslash.
        if not (text := (code[0] if code else line).removesuffix(" \\").strip()):
            continue
        if not (match := _SETTING.fullmatch(text)):
            raise UserError(f"{place}: expected --name=value, found {quoted(text)}")
        name, value = match[1].lower().replace("_", "-"), match[2]
        if name not in known:
            hint = suggestion(f"--{name}", (f"--{option}" for option in known))
            raise UserError(f"{place}: unknown option --{name[:LONGEST_QUOTE]}{hint}")
        if value and len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
            value = value[1:-1]
        elif value and _ANOTHER_OPTION.search(value):
            raise UserError(f"{place}: expected one option a line, found {quoted(text)}")
        settings.append((name, "true" if value is None else value))
    return settings
