"""Three hosts with separate page caches write to a real NFS, inside User Mode Linux."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from tests.support.launching import BIN, HERE

pytestmark = pytest.mark.nfs

PACKAGES = "user-mode-linux nfs-kernel-server nfs-common rpcbind busybox-static libwrap0"
SECONDS = 900
AS_OWN_HOST = 'mount --bind "/mnt/host$PMI_RANK" /mnt/shared; exec "$@"'


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """What the guest printed. Debian's packages are only unpacked, so that no service starts."""
    work = tmp_path_factory.mktemp("nfs")
    unpack = f"apt-get download -qq {PACKAGES}; for deb in *.deb; do dpkg -x $deb tools; done"
    subprocess.run(["sh", "-ec", unpack], cwd=work, check=True)
    ranks = [BIN / "mpirun", "-n", 3, "unshare", "--mount", "sh", "-ec", AS_OWN_HOST, "sh"]
    python = shlex.join(map(str, [*ranks, sys.executable]))
    (work / "trial.sh").write_text(f"""
        export OMP_NUM_THREADS=1 PYTHONPATH={shlex.quote(os.environ.get("PYTHONPATH", ""))}
        {python} -m mpi4py {shlex.quote(str(HERE / "nfs_rank.py"))}
        {python} -m mpimine.doctor /mnt/shared --quiet
        echo "left behind: [$(ls -A /mnt/server | grep '^[.]')]"
    """)
    kernel = [work / "tools/usr/bin/linux.uml", "mem=1500M", f"uml_dir={work}", "quiet"]
    root = ["root=/dev/root", "rootfstype=hostfs", "rootflags=/", "ro"]
    start = ["con=null", "con0=null,fd:1", f"init={HERE / 'nfs_guest.sh'}", f"WORK={work}"]
    words = ["timeout", str(SECONDS), *kernel, *root, *start]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    printed = subprocess.run(words, start_new_session=True, text=True, **pipes).stdout
    print(printed)
    return printed


@pytest.mark.parametrize("suffix", [".csv", ".h5", ".parquet"])
def test_staggered_hosts_damage_nothing_and_all_see_the_result(console, suffix):
    files = [json.loads(line) for line in console.splitlines() if line.startswith('{"file"')]
    verdicts = [[file["server"], *file["hosts"]] for file in files if suffix in file["file"]]
    assert verdicts == [["whole"] * 4] * 6


def test_the_doctor_agrees_and_nothing_is_left_behind(console):
    assert "Shared write: ok" in console
    assert "left behind: []" in console
