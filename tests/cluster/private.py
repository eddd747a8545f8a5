"""A scheduler's daemons in a network namespace of their own, which has only the loopback."""

import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support import ENVIRONMENT


class PrivateHost(ExitStack):
    """Leaving it stops what it started, last first."""

    def __init__(self, folder, environment):
        super().__init__()
        self.folder = folder
        self.environment = environment | {"PATH": f"{ENVIRONMENT['PATH']}:/usr/sbin:/sbin"}
        self.launcher = ()

    def __enter__(self):
        assert os.geteuid() == 0, "a network namespace and a scheduler's daemons need root"
        # getaddrinfo finds no IPv4 address at all on a host that has only 127.0.0.1.
        script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo ready && read -r _"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        holder = self.enter_context(self._open("unshare", "--net", "sh", "-c", script, **pipes))
        assert holder.stdout.readline() == "ready\n"
        self.launcher = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        self.callback(self._end_orphans, holder.pid)
        return self

    @staticmethod
    def _end_orphans(holder):
        """Tests that kill a job or a run leave its children, which only the namespace tells."""
        namespace = Path(f"/proc/{holder}/ns/net").readlink()
        for link in Path("/proc").glob("[0-9]*/ns/net"):
            with suppress(OSError):
                if link.readlink() == namespace and (pid := int(link.parts[2])) != holder:
                    os.kill(pid, signal.SIGKILL)

    def start(self, *command):
        """Start a daemon that stays in the foreground."""
        with (self.folder / "daemons.log").open("a") as log:
            daemon = self._open(*command, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        self.callback(daemon.kill)
        self.callback(daemon.wait, 60)
        self.callback(daemon.terminate)

    def ask(self, *command, check=True):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self._open(*command, stdin=subprocess.DEVNULL, **pipes)
        answer, errors = process.communicate()
        assert not (check and process.returncode), answer + errors
        return answer

    def _open(self, *command, **options):
        words, environment = [*self.launcher, *map(str, command)], ENVIRONMENT | self.environment
        return subprocess.Popen(words, env=environment, cwd=self.folder, **options)
