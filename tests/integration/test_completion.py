"""Real bash and zsh on a terminal, with the installed scripts. Each case types, presses Tab and runs the line."""
import os
import pty

import pytest

from harness.machine import until

CASES = {
    "tranchectl subm\t": "submit",
    "tranchectl trigger back\t": "trigger backfill",
    "tranchectl submit --prio\t": "submit --priority",
    "tranchectl logs --stream stde\t": "logs --stream stderr",
    "tranchectl --user submit --hold checks\tfi\tsome\t": "--user submit --hold checksum FILE=some-file",
    "tranchectl run move EXI\trep\t": "run move EXISTING=replace",
    "tranchectl --user submit nigh\tDA\t1": "--user submit nightly DAY=1",
    "tranchectl run own.y\tCOL\tgr\t": "run own.yaml COLOUR=green",
    "tranchectl --user -q test submit kep\tCOL\t1": "--user -q test submit kept COLOUR=1",
    "tranchectl trigger add x sched\t-o cale\t1": "trigger add x schedule -o calendar=1",
    "tranchectl --user -q test trigger fire week\t": "--user -q test trigger fire weekly",
}
SHELLS = {
    "bash": (["bash", "--norc", "-i"], ". {}/usr/share/bash-completion/completions/tranchectl"),
    "zsh": (["zsh", "-fi"], "fpath+=({}/usr/share/zsh/vendor-completions); autoload compinit; compinit -uD"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(private, shell):
    (private.work / "some-file").touch()
    private.install_job("nightly", "params: {DAY: date}\nsteps: [run: [id]]")
    private.job_file("params: {COLOUR: {type: choice, choices: [red, green]}}\nsteps: [run: [id]]", "own.yaml")
    private.ctl("job", "save", "own.yaml", "kept")
    private.ctl("trigger", "add", "weekly", "schedule", "-ocalendar=weekly", "--", "true")
    argv, loading = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    ends = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    private.machine.start("setsid", "--ctty", "--wait", *argv, env={"TERM": "xterm"}, **ends)
    os.set_blocking(keyboard, False)
    screen = bytearray()

    def enter(keys, count):
        os.write(keyboard, f"{keys}\n".encode())

        def done():
            try:
                screen.extend(os.read(keyboard, 1 << 16))
            except BlockingIOError:
                pass
            return len(private.trace()) >= count and b"ready>" in screen.rsplit(b"\n", 1)[-1]

        until(done, what=screen)
        screen.clear()

    enter(f"PS1='rea''dy> '; {loading.format(private.machine.stage)}; echo >trace", 0)
    for keys, words in CASES.items():
        (private.work / "trace").unlink()
        # Ctrl-A goes to the start of the line.
        enter(f"{keys}\x01echo >trace ", 1)
        assert private.trace()[1:] == words.split()
    os.close(keyboard)
    os.close(terminal)
