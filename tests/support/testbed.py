"""A one-node SLURM, and three hosts, in private network and mount namespaces. Needs root."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack

from tests.support.launching import BIN, PATIENCE, finish

HOSTS = {"h1": "10.9.0.11", "h2": "10.9.0.12", "h3": "10.9.0.13"}
BRIDGE = "10.9.0.1"
SLURM_CONF = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=32 RealMemory=16000
PartitionName=debug Nodes=ALL Default=YES State=UP
"""
REMOTE_SHELL = """\
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Sandbox(ExitStack):
    """Commands that share one private network and one private set of mounts."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.environment = os.environ | {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "OMPI_MCA_oob_tcp_if_include": "lo",
        }
        words = ["unshare", "--net", "--mount", "sh", "-c", "echo ready; exec cat"]
        self._holder = self.enter_context(
            subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        assert self._holder.stdout.readline(), "making namespaces needs root"
        # SLURM resolves no name while there is only one address.
        self.shell("ip link set lo up; ip address add 127.0.0.2/8 dev lo")
        # Each new SLURM numbers its jobs from 1, and MPICH hangs on what a killed job of the same
        # number left here.
        self.shell("mount -t tmpfs none /dev/shm")

    def start(self, words, output=subprocess.PIPE, **variables):
        enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--mount"]
        inside = [*enter, "env", "-C", self.folder, *words]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return subprocess.Popen(
            list(map(str, inside)), env=self.environment | variables, text=True, **pipes
        )

    def run(self, words, **variables):
        return finish(self.start(words, **variables))

    def shell(self, script):
        done = self.run(["sh", "-ec", script])
        assert done.returncode == 0, done.stderr
        return done.stdout

    def serve(self, command):
        daemon = self.start(command.split(), subprocess.DEVNULL)
        self.callback(daemon.wait)
        self.callback(daemon.terminate)

    def start_slurm(self):
        folder = self.folder
        (folder / "slurm.conf").write_text(
            SLURM_CONF.format(host=socket.gethostname().split(".")[0], folder=folder)
        )
        self.environment["SLURM_CONF"] = str(folder / "slurm.conf")
        self.shell(f"chmod 755 .; mkdir state spool; mungekey -c -k {folder}/key")
        files = f"--key-file={folder}/key --pid-file={folder}/munge.pid --seed-file={folder}/seed"
        self.serve(f"munged -F --socket={folder}/munge.sock {files}")
        wait_for((folder / "munge.sock").exists)
        self.serve("slurmctld -D -c")
        self.serve("slurmd -D")
        wait_for(lambda: self.run(["sinfo", "-h", "-o", "%t"]).stdout.strip() == "idle")

    def final_state(self, job):
        wait_for(lambda: not self.shell(f"squeue -h -j {job}"))
        return self.shell(f"squeue -h -t all -j {job} -o %T").strip()

    def make_hosts(self):
        names = {"localhost": "127.0.0.1", socket.gethostname(): BRIDGE, **HOSTS}
        (self.folder / "hosts").write_text(
            "".join(f"{address} {name}\n" for name, address in names.items())
        )
        (self.folder / "ssh").write_text(REMOTE_SHELL)
        self.shell(f"""
            chmod +x ssh; mount --bind hosts /etc/hosts
            mkdir -p /run/netns; mount -t tmpfs none /run/netns
            ip link add bridge0 type bridge; ip address add {BRIDGE}/24 dev bridge0
            ip link set bridge0 up""")
        for host, address in HOSTS.items():
            self.shell(f"""
                ip netns add {host}
                ip link add to-{host} type veth peer name eth0 netns {host}
                ip link set to-{host} master bridge0 up
                ip -n {host} address add {address}/24 dev eth0
                ip -n {host} link set eth0 up; ip -n {host} link set lo up""")

    def bytes_between_hosts(self):
        counter = "/sys/class/net/eth0/statistics/tx_bytes"
        return sum(int(self.shell(f"ip netns exec {host} cat {counter}")) for host in HOSTS)
