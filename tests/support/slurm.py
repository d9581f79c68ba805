"""A real Slurm of one node with four CPUs, in namespaces of its own.

Nothing outside can reach its ports, so it needs no authentication, and all of it ends with its
first process. Its commands are small scripts that enter its network.
"""

import os
import shlex
import subprocess
from contextlib import contextmanager

from tests.support.processes import until
from tests.support.programs import require, require_root

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=1
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=localhost CPUs=4 RealMemory=1000
PartitionName=normal Nodes=localhost Default=YES MaxTime=120 PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
"""
# With loopback's first address alone, no name resolves.
START = """
ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost
mount -t tmpfs none unshared
slurmctld -D & slurmd -D &
touch started
wait
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.unshared = folder / "unshared"
        """A folder whose content the node does not see."""
        path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}

    def __call__(self, *command):
        done = subprocess.run(
            command, env=os.environ | self.env, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def queue(self, states="PENDING,RUNNING,SUSPENDED,COMPLETING"):
        """The ids of the jobs in these states."""
        return self("squeue", "--noheader", "--format=%i", f"--states={states}").split()

    def partition(self, *settings):
        self("scontrol", "update", "PartitionName=normal", *settings)

    def reset(self):
        self("scancel", "--user=root")
        self.partition("State=UP", "MaxTime=120")
        until(lambda: not self.queue())


@contextmanager
def slurm_cluster(folder):
    require_root("A Slurm of its own")
    programs = {
        name: require(name) for name in ("sbatch", "squeue", "scancel", "scontrol", "sinfo")
    }
    for name in ("slurmctld", "slurmd", "ip", "nsenter"):
        require(name)
    for name in ("bin", "state", "spool", "unshared"):
        (folder / name).mkdir()
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    cluster = Cluster(folder)
    apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--kill-child"]
    with (folder / "log").open("w") as log:
        daemons = subprocess.Popen(
            [*apart, "sh", "-ec", START],
            cwd=folder,
            env=os.environ | {"SLURM_CONF": cluster.env["SLURM_CONF"]},
            stdout=log,
            stderr=log,
        )
    try:
        until(lambda: (folder / "started").exists() or daemons.poll() is not None)
        assert daemons.poll() is None, (folder / "log").read_text()
        for name, program in programs.items():
            entering = shlex.join(["nsenter", f"--net=/proc/{daemons.pid}/ns/net", program])
            script = folder / "bin" / name
            script.write_text(f'#!/bin/sh\nexec {entering} "$@"\n')
            script.chmod(0o755)
        until(lambda: "idle" in cluster("sinfo", "--noheader", "--format=%T").split())
        yield cluster
    finally:
        daemons.kill()
        daemons.wait()
