"""A one-node Slurm from Debian's slurmctld, slurmd, slurm-client and munge."""

import os
import socket

from tests.cluster.private import PrivateHost
from tests.jobs.workshop import wait_until

CONFIGURATION = """
ClusterName=spkv
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000
PartitionName=normal Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""


class Slurm(PrivateHost):
    name = "slurm"
    unknown_queue = "--partition=nowhere"

    def __init__(self, folder):
        super().__init__(folder, {"SLURM_CONF": str(folder / "slurm.conf")})

    def boot(self):
        folder, host = self.folder, socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host))
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        self.start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists, 30)
        self.start("slurmctld", "-D")
        self.start("slurmd", "-D")
        wait_until(lambda: "idle" in self.ask("sinfo", "--noheader", check=False), 60)

    def tasks(self):
        """The ids of those that are queued or running."""
        return self.ask("squeue", "--noheader", "--array", "--format=%i").split()

    def submit_bystander(self):
        return self.ask("sbatch", "--parsable", "--output=/dev/null", "--wrap=sleep 600").strip()

    def kill(self, task):
        self.ask("scancel", task, check=False)

    def requeue(self, task):
        self.ask("scontrol", "requeue", task)

    def preempt(self, _task):
        self.ask("sbatch", "--partition=urgent", "--cpus-per-task=8", "-o/dev/null", "--wrap=true")

    def request(self, task):
        """(CPUs, memory, seconds)."""
        answer = self.ask("squeue", "--noheader", f"--jobs={task}", "--format=%C %m %l")
        cpus, memory, limit = answer.split()
        hours, minutes, seconds = map(int, limit.split(":"))
        return int(cpus), memory, 3600 * hours + 60 * minutes + seconds
