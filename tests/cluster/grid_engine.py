"""A one-node Grid Engine from Debian's gridengine-master, -exec and -client."""

import re
import socket
from pathlib import Path
from xml.etree import ElementTree

from tests.cluster.private import PrivateHost
from tests.jobs.workshop import wait_until

SHARED = Path("/usr/share/gridengine")
INSTALLED = Path("/var/lib/gridengine")
PROGRAMS = Path("/usr/lib/gridengine")


def edited(text, **settings):
    for name, value in settings.items():
        text = re.sub(rf"(?m)^{name}\s.*", f"{name} {value}", text)
    return text


class GridEngine(PrivateHost):
    name = "sge"
    unknown_queue = "-q nowhere"

    def __init__(self, folder):
        ports = {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
        super().__init__(
            folder, {"SGE_ROOT": str(folder), "SGE_CELL": "cell", "SGE_ND": "1"} | ports
        )

    def boot(self):
        host = socket.gethostname()
        self._make_cell(host)
        self.start(PROGRAMS / "sge_qmaster")
        wait_until(lambda: self.ask("qconf", "-sm", check=False), 60)
        self.ask("qconf", "-as", host)
        self._configure("-Msconf", self.ask("qconf", "-ssconf"), schedule_interval="0:0:1")
        self._configure("-Ap", (SHARED / "util/resources/pe/smp").read_text())
        self.start(PROGRAMS / "sge_execd")
        queue = {"qname": "normal", "hostlist": host, "slots": 8, "load_thresholds": "NONE"}
        self._configure("-Aq", self.ask("qconf", "-sq"), pe_list="smp", **queue)
        wait_until(lambda: "-NA-" not in self.ask("qstat", "-f"), 60)

    def _make_cell(self, host):
        folder, common = self.folder, self.folder / "cell/common"
        for path in (common, folder / "db", folder / "master/job_scripts", folder / "exec"):
            path.mkdir(parents=True)
        for name in ("bin", "lib", "util", "utilbin"):
            (folder / name).symlink_to(INSTALLED / name)
        (common / "act_qmaster").write_text(f"{host}\n")
        (common / "host_aliases").write_text(f"{host} localhost\n")
        places = {"spooling_params": folder / "db", "qmaster_spool_dir": folder / "master"}
        bootstrap = (SHARED / "default-bootstrap").read_text()
        (common / "bootstrap").write_text(edited(bootstrap, admin_user="none", **places))
        settings = {"min_uid": 0, "min_gid": 0, "mailer": "/bin/true", "login_shells": "none"}
        text = edited(
            (SHARED / "default-configuration").read_text(), load_report_time="0:0:2", **settings
        )
        (folder / "global").write_text(edited(text, execd_spool_dir=folder / "exec"))
        self.ask(PROGRAMS / "spoolinit", "berkeleydb", "libspoolb", folder / "db", "init")
        for kind, source in {
            "configuration": folder / "global",
            "complexes": SHARED / "util/resources/centry",
            "usersets": SHARED / "util/resources/usersets",
            "managers": "root",
        }.items():
            self.ask(PROGRAMS / "spooldefaults", kind, source)

    def _configure(self, option, template, **settings):
        (self.folder / "settings").write_text(edited(template, **settings))
        self.ask("qconf", option, self.folder / "settings")

    def tasks(self):
        """The ids of those that are queued or running."""
        jobs = ElementTree.fromstring(self.ask("qstat", "-xml", "-g", "d")).iter("job_list")
        return [f"{job.findtext('JB_job_number')}.{job.findtext('tasks', '1')}" for job in jobs]

    def submit_bystander(self):
        options = ("-terse", "-b", "y", "-j", "y", "-o", "/dev/null")
        return self.ask("qsub", *options, "sleep", 600).strip() + ".1"

    def kill(self, task):
        self.ask("qdel", task, check=False)

    def requeue(self, task):
        self.ask("qmod", "-rj", task)

    def preempt(self, _task):
        self.ask("qmod", "-rq", "normal")

    def request(self, task):
        """(CPUs, memory, seconds)."""
        answer = self.ask("qstat", "-j", task.partition(".")[0])
        cpus, memory, seconds = (
            re.search(rf"{label}(\w+)", answer)[1]
            for label in ("smp range: ", "mem_free=", "h_rt=")
        )
        return int(cpus), memory, int(seconds)
