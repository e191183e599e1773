"""Locks, also where the file system has none."""

import errno
import os
import socket
import subprocess
import sys
import time

import pytest

from regpipe.store import locks
from regpipe.store.locks import Lock

fcntl = pytest.importorskip("fcntl")

HOLDER = """\
import fcntl, pathlib, sys
from regpipe.store.locks import Lock

def refuse(*_):
    raise OSError(int(sys.argv[2]), "no locks here")

fcntl.flock = refuse if int(sys.argv[2]) else fcntl.flock
lock = Lock(pathlib.Path(sys.argv[1]))
print(lock.acquire(), flush=True)
sys.stdin.read()
"""


def without_flock(monkeypatch, code):
    def refuse(*_):
        raise OSError(code, "no locks here")

    monkeypatch.setattr(fcntl, "flock", refuse)


@pytest.mark.parametrize("code", [0, errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_lock_lasts_just_as_long_as_its_process(tmp_path, monkeypatch, code):
    if code:
        without_flock(monkeypatch, code)
    lock = Lock(tmp_path / "run.lock")
    command = [sys.executable, "-c", HOLDER, lock.path, str(code)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"True"
        assert not lock.acquire() and lock.obstacle.exists()
        holder.kill()
    assert lock.acquire()
    lock.release()
    assert list(tmp_path.iterdir()) == [lock.path]


def test_a_claim_from_another_host_ends_unless_it_is_renewed(tmp_path, monkeypatch):
    without_flock(monkeypatch, errno.ENOSYS)
    monkeypatch.setattr(locks, "RENEWAL", 0.01)
    lock, other = Lock(tmp_path / "run.lock"), tmp_path / f"run.lock@not-{socket.gethostname()}@1"
    other.touch()
    assert not lock.acquire() and lock.obstacle == other
    os.utime(other, (0, time.time() - locks.EXPIRY - 1))
    assert lock.acquire()
    (own,) = tmp_path.glob("run.lock@*")
    os.utime(own, (0, 0))
    deadline = time.monotonic() + 30
    while not own.stat().st_mtime:
        assert time.monotonic() < deadline
        time.sleep(0.01)
