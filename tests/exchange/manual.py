"""Running the commands that a page of the manual shows."""

import re
import subprocess

from tests.support import ENVIRONMENT, ROOT


def code_of(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    return "".join(blocks)


def run_in(folder, *command):
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
