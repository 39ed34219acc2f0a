"""Who may use a file that was saved over another, and what a save that is cut short leaves."""

import contextlib
import ctypes
import errno
import itertools
import os
import platform
import random
import resource
import signal
import struct
import subprocess
import sys
import time

import pytest
import wick

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's ACLs and /proc")

ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
OWNER, SAVER, NAMED_USER, STRANGER = 1001, 1002, 1003, 1004
OLD_GROUP, SAVERS_GROUP, NAMED_GROUP = 2001, 2002, 2003


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.npy").write_bytes(b"earlier results")
    return tmp_path


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        pytest.skip(f"this file system has no {name}")


def acl(saver, named_user, group, named_group, mask, others):
    nobody = 2**32 - 1
    entries = [(1, 6, nobody), (2, saver, SAVER), (2, named_user, NAMED_USER), (4, group, nobody)]
    entries += [(8, named_group, NAMED_GROUP), (16, mask, nobody), (32, others, nobody)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


def permissions(path):
    facts = os.stat(path)
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return facts.st_mode, facts.st_uid, facts.st_gid, attributes


@pytest.mark.parametrize("has_acl", [False, True])
@pytest.mark.parametrize("folder_has_acl", [False, True])
def test_permissions_and_attributes_are_kept(has_acl, folder_has_acl):
    os.chmod("a.npy", 0o640)
    set_attribute("a.npy", "user.origin", b"run 12")
    if has_acl:
        set_attribute("a.npy", ACCESS_ACL, acl(0, 6, 0, 4, 6, 0))
    if folder_has_acl:
        set_attribute(".", DEFAULT_ACL, acl(6, 6, 6, 6, 6, 4))
    before = permissions("a.npy")
    wick.save(wick.ones(1), "a.npy")
    assert permissions("a.npy") == before


def test_a_new_file_inherits_as_any_other_does():
    set_attribute(".", DEFAULT_ACL, acl(6, 4, 0, 6, 6, 0))
    wick.save(wick.ones(1), "new.npy")
    open("plain", "w").close()
    assert permissions("new.npy") == permissions("plain")


@contextlib.contextmanager
def acting_as(user, groups):
    own_group, own_groups = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(groups[0])
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)


def rights(path):
    """What the kernel grants to each kind of person but the owner and the saver."""
    found = set()
    choices = [(None, group) for group in (OLD_GROUP, SAVERS_GROUP, NAMED_GROUP)]
    for user, *groups in itertools.product((NAMED_USER, STRANGER), *choices):
        with acting_as(user, [3000, *filter(None, groups)]):
            modes = (os.R_OK, os.W_OK)
            found |= {(user, *groups, m) for m in modes if os.access(path, m, effective_ids=True)}
    return found


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
@pytest.mark.parametrize("seed", range(40))
def test_nobody_gains_when_the_owner_or_the_group_cannot_be_kept(seed):
    rng = random.Random(seed)

    def any_rights(count):
        return rng.choices([0, 4, 6], k=count)

    os.chmod(".", 0o777)
    os.chown("a.npy", SAVER if seed % 2 else OWNER, OLD_GROUP)
    group, others = any_rights(2)
    os.chmod("a.npy", 0o600 | group << 3 | others)
    if seed % 4 != 1:
        set_attribute("a.npy", ACCESS_ACL, acl(6, *any_rights(3), 6, others))
    set_attribute(".", DEFAULT_ACL, acl(*any_rights(6)))
    keeps_group = seed % 5 == 0

    before, tensor = rights("a.npy"), wick.ones(1)
    with acting_as(SAVER, [SAVERS_GROUP, OLD_GROUP][: 1 + keeps_group]):
        wick.save(tensor, "a.npy")
    assert rights("a.npy") == before if keeps_group else rights("a.npy") <= before


# A save that is cut short

ENDLESS = "ones(1).expand(2**40)"
COMMAND = ["wick", "eval", ENDLESS, "-o", "a.npy"]
PROGRAM = [sys.executable, "-c", f"import wick; wick.save(wick.{ENDLESS}, 'a.npy')"]


def forbid_unnamed_files():
    """Has the kernel answer O_TMPFILE in this process as it does on NFS."""
    openat = {"x86_64": 257, "aarch64": 56}[platform.machine()]
    load, jump_if_equal, jump_if_set, give = 0x20, 0x15, 0x45, 0x06
    steps = [
        (load, 0, 0, 0),  # the call's number
        (jump_if_equal, 0, 3, openat),
        (load, 0, 0, 32),  # its flags
        (jump_if_set, 0, 1, os.O_TMPFILE & ~os.O_DIRECTORY),
        (give, 0, 0, 0x50000 | errno.ENOTSUP),
        (give, 0, 0, 0x7FFF0000),  # allowed
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl, no_new_privileges, set_seccomp = ctypes.CDLL(None).prctl, 38, 22
    assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
    assert prctl(set_seccomp, ctypes.c_ulong(2), program) == 0


def files_open_in(child, folder):
    with contextlib.suppress(FileNotFoundError):
        paths = [os.readlink(entry) for entry in os.scandir(f"/proc/{child.pid}/fd")]
        return [path for path in paths if path.startswith(f"{folder}/")]
    return []


@contextlib.contextmanager
def saving(words, folder, prepare):
    def before_exec():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 30, 4 << 30))
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        prepare()

    with subprocess.Popen(words, preexec_fn=before_exec) as child:  # noqa: PLW1509 - no threads
        try:
            while not files_open_in(child, folder):
                assert child.poll() is None
                time.sleep(0.001)
            yield child
        finally:
            child.kill()
    assert {p.name: p.read_bytes() for p in folder.iterdir()} == {"a.npy": b"earlier results"}


@pytest.mark.parametrize("words", [COMMAND, PROGRAM], ids=["command", "python"])
def test_a_kill_leaves_nothing(folder, words):
    try:
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    with saving(words, folder, lambda: None):
        assert os.listdir() == ["a.npy"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_command_removes_a_named_temporary_file(folder, number):
    with saving(COMMAND, folder, forbid_unnamed_files) as child:
        assert len(os.listdir()) == 2
        child.send_signal(number)
        assert child.wait(60) == -number


def test_an_ignored_signal_stays_ignored(folder):
    def as_under_nohup():
        forbid_unnamed_files()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with saving(COMMAND, folder, as_under_nohup) as child:
        child.send_signal(signal.SIGHUP)
        child.terminate()
        assert child.wait(60) == -signal.SIGTERM


def test_a_named_temporary_file_saves_the_same():
    set_attribute("a.npy", ACCESS_ACL, acl(0, 6, 0, 4, 6, 0))
    before = permissions("a.npy")
    for path in "a.npy", "new.npy":
        words = ["wick", "eval", "arange(3)", "-o", path]
        subprocess.run(words, preexec_fn=forbid_unnamed_files, check=True)
        assert wick.load(path).tolist() == [0, 1, 2]
    assert permissions("a.npy") == before and sorted(os.listdir()) == ["a.npy", "new.npy"]
