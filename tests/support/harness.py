"""Running the program, and making and reading trees."""

import errno
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
AS_GUEST = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
GUEST = " ".join(AS_GUEST)
SPLIT = "mapreduce.input.fileinputformat.split."
SRC = Path("src")
VIEW = Path("view")


def support_program(name):
    """One of the programs in this folder, from the same build as the program under test."""
    return Path(os.environ["SIEVEFS"]).parents[2] / "tests/support" / name


def run(*words, status=0, prefix=(), **options):
    done = subprocess.run([*prefix, "sievefs", *map(str, words)], capture_output=True, timeout=200,
                          check=False, **options)
    done.stderr = done.stderr.decode()
    assert done.returncode == status, done.stderr
    return done


def run_expecting_error(*words, status=2, **options):
    """The one line with which the program refuses, having printed no result."""
    done = run(*words, status=status, **options)
    assert done.stdout == b""
    assert done.stderr.startswith("sievefs: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def sh(command, status=0):
    """What a shell command prints, on both streams."""
    done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", command], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL, timeout=600, check=False)
    output = os.fsdecode(done.stdout)
    assert done.returncode == status, output
    return output


def ls(*options, source="src"):
    listed = run("ls", "-0", source, *options).stdout
    return [os.fsdecode(path[2:]) for path in listed.split(b"\0")[:-1]]


def plan(*options, source="src"):
    return json.loads(run("plan", "--json", source, *options).stdout)


def export(*options, to="plan"):
    run("plan", "src", "--output", to, *options)
    return Path(to)


def split_names(folder):
    return [split["name"] for split in json.loads((folder / "plan.json").read_text())["splits"]]


def pieces(folder):
    """For each split, its (path, offset, length) rows."""
    def rows(name):
        cells = (row.split(b"\t") for row in (folder / f"{name}.tsv").read_bytes().split(b"\n")[:-1])
        return [(os.fsdecode(row[0][2:].decode("unicode_escape").encode("latin-1")), int(row[1]),
                 int(row[2])) for row in cells]
    return [rows(name) for name in split_names(folder)]


def write(files, root=SRC):
    """A number stands for a sparse file of that size."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "wb") as file:
            if isinstance(content, int):
                file.truncate(content)
            else:
                file.write(content.encode() if isinstance(content, str) else content)


def walk(root=VIEW):
    """The files below, by relative path. No error is passed over."""
    found = []
    for entry in list(os.scandir(root)):
        if entry.is_dir(follow_symlinks=False):
            found += [f"{entry.name}/{below}" for below in walk(entry.path)]
        else:
            found.append(entry.name)
    return sorted(found, key=os.fsencode)


def contents(root=VIEW):
    return {name: (Path(root) / name).read_bytes() for name in walk(root)}


def wait_for_timestamp_granularity():
    """Waits until the files written so far may be served from the kernel's caches."""
    time.sleep(2.1)


def wait_until(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)


@contextmanager
def fails_with(name):
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno] == name


@contextmanager
def repeating(statement, processes=1):
    """Other processes run a Python statement over and over."""
    running = [subprocess.Popen([sys.executable, "-c", f"import os\nwhile True: {statement}"])
               for _ in range(processes)]
    try:
        yield
        assert [process.poll() for process in running] == [None] * processes
    finally:
        for process in running:
            process.kill()
            process.wait()


def mounts_below(folder):
    points = (line.split()[1].encode().decode("unicode_escape")
              for line in Path("/proc/self/mounts").read_text().splitlines())
    return [point for point in points if point.startswith(f"{Path(folder).absolute()}/")]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


@contextmanager
def in_background(commands, at="view", **options):
    """Processes that may hang in a view. Any that do are freed at the end by aborting it."""
    running = [subprocess.Popen(command, **options) for command in commands]
    try:
        yield running
    finally:
        if any(process.poll() is None for process in running):
            subprocess.run(["umount", "--force", "--lazy", "--no-canonicalize", os.path.abspath(at)], check=False)
        for process in running:
            process.kill()


def run_with_timeout(command, seconds=20):
    """What a shell command prints. It must succeed in time; one that hangs unkillably fails too."""
    with tempfile.TemporaryFile() as output:
        with in_background([["bash", "-e", "-o", "pipefail", "-c", command]], stdout=output, stderr=output) as [shell]:
            shell.wait(seconds)
        printed = os.pread(output.fileno(), 1 << 20, 0).decode()
    assert shell.returncode == 0, printed
    return printed


def get_status(at="view", expected=0):
    return json.loads(run("status", "--json", at, status=expected).stdout)


class Mount:
    def __init__(self, options, source="src", at="view", prefix=()):
        self.at = Path(at).absolute()
        self.stopped = False
        self.messages = tempfile.TemporaryFile()
        self.process = subprocess.Popen([*prefix, "sievefs", "-f", source, at, *map(str, options)],
                                        stderr=self.messages)
        wait_until(lambda: "manifests in" in self.log() or self.process.poll() is not None, 200)
        assert self.process.poll() is None, self.log()

    def log(self):
        return os.pread(self.messages.fileno(), 1 << 20, 0).decode()

    def counter(self, name):
        return int(Path(f"/proc/{self.process.pid}/io").read_text().split(f"{name}:")[1].split()[0])

    def processor_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def bytes_read(self):
        """From the source and from the kernel together."""
        return self.counter("rchar")

    def wait_until_idle(self):
        def is_idle():
            before = self.bytes_read()
            time.sleep(0.02)
            states = sh(f"cat /proc/{self.process.pid}/task/*/stat 2> /dev/null | cut -d' ' -f3 || true")
            return set(states.split()) == {"S"} and self.bytes_read() == before

        wait_until(is_idle)

    def bytes_read_once_idle(self):
        """A live view reads every process's mappings just after it starts, and those count too."""
        self.wait_until_idle()
        return self.bytes_read()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def stop(self):
        if self.stopped:
            return
        self.stopped = True
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0, self.log()
        finally:
            self.process.kill()
            self.messages.close()


def code_block(page, heading):
    """The first shell block under a heading of one of the project's pages."""
    section = (REPOSITORY / page).read_text().split(f"# {heading}\n")[1]
    return section.split("```sh\n")[1].split("```")[0]
