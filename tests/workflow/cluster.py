"""A Slurm of one node, in namespaces of its own: it sees only loopback, and dies with them."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.workflow.project import wait_for

PROGRAMS = ("unshare", "nsenter", "ip", "munged", "slurmctld", "slurmd", "sbatch")

CONFIG = """\
ClusterName=private
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000 State=UNKNOWN
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
"""

# Name look-ups fail without a second address, and the job-step plugin strips SLURM_CONF.
START = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount --bind "$PWD/etc" /etc/slurm
munged --foreground --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" \\
    --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" &
until [ -S munge.socket ]; do sleep 0.1; done
slurmctld -D &
slurmd -D -N localhost &
touch started
wait
"""

UNSHARE = ("unshare", "--net", "--uts", "--mount", "--pid", "--kill-child", "--mount-proc")


def what_is_missing():
    if absent := [name for name in PROGRAMS if not shutil.which(name)]:
        return f"needs {', '.join(absent)}"
    if not find_spec("snakemake_executor_plugin_slurm"):
        return "needs regpipe[slurm]"
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode:
        return "needs the right to make namespaces"
    return ""


@contextmanager
def private_slurm():
    """Yields the prefix that runs a command inside the cluster's namespaces."""
    with tempfile.TemporaryDirectory() as scratch:  # a socket's path must be short
        home = Path(scratch)
        for folder in ("etc", "state", "spool"):
            (home / folder).mkdir()
        (home / "etc/slurm.conf").write_text(CONFIG.format(home=home))
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        log = home / "daemons.log"
        with (
            log.open("w") as file,
            subprocess.Popen(
                [*UNSHARE, "sh", "-c", START], cwd=home, stdout=file, stderr=file
            ) as holder,
        ):
            try:
                spaces = f"/proc/{holder.pid}/ns"
                enter = ["nsenter", f"--pid={spaces}/pid_for_children"]
                enter += [f"--net={spaces}/net", f"--uts={spaces}/uts", f"--mount={spaces}/mnt"]

                def is_idle():
                    assert holder.poll() is None, log.read_text()
                    if not (home / "started").exists():
                        return False
                    states = subprocess.run([*enter, "sinfo", "-ho", "%T"], capture_output=True)
                    return states.stdout.strip() == b"idle"

                wait_for(is_idle)
                # Entering a mount namespace leaves the working directory.
                yield ["sh", "-c", f'exec {" ".join(enter)} env -C "$PWD" "$@"', "sh"]
            finally:
                holder.kill()
