"""Follow a guide of the manual: save its files, run its commands and compare what they print.

A `yaml` block that opens with `# NAME` is that file. In a `console` block, `$` is the controller's
prompt and `gpu1#` a host's. `...` stands for any output. `sh` blocks are not run.
"""

import doctest
import os
import re
import subprocess

from .playbook import ENVIRONMENT
from .shell import PROJECT

_BLOCK = re.compile(r"^```(yaml|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^(?:\$|(\w+)#) ((?:.*\\\n)*.*)\n", re.MULTILINE)
_VARYING = re.compile(r"\d{4}-\d\d-\d\dT[\d:]+Z|[\d.]+ [kMG]B|up to \d+ s|\bidle\b\*?")
_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def is_as_shown(printed, shown):
    want, got = (_VARYING.sub("*", each) for each in (shown, printed))
    return doctest.OutputChecker().check_output(want, got, _FLAGS)


class Reader:
    def __init__(self, hosts, folder):
        self._hosts, self._folder = hosts, folder

    def follow(self, name, before=None):
        """`before` maps headings to what must happen to the fleet just before that section."""
        events = dict(before or {})
        for section in (PROJECT / f"docs/guides/{name}.md").read_text().split("\n## "):
            events.pop(section.partition("\n")[0], lambda: None)()
            for language, text in _BLOCK.findall(section):
                self._save(text) if language == "yaml" else self._type(text)
        assert not events, f"{name}.md lacks these sections"

    def _save(self, text):
        if text.startswith("# "):
            path = self._folder / text.split()[1]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)

    def _type(self, text):
        parts, status = _COMMAND.split(text)[1:], 0
        for host, command, shown in zip(parts[::3], parts[1::3], parts[2::3]):
            # A guide that shows a failure also shows its status.
            assert status == 0 or command == "echo $?", f"The command before {command} failed."
            printed, status = self._run(host, f"(exit {status}); {command}")
            assert is_as_shown(printed, shown), f"{command}\n{printed}"
        assert status == 0, f"The last command failed:\n{text}"

    def _run(self, host, script):
        if host:
            said = self._hosts[host].sh("sh -l 2>&1 && echo 0 || echo $?", input=script)
            printed, _, status = said.rstrip().rpartition("\n")
            return printed, int(status)
        env = {**os.environ, **ENVIRONMENT, "ANSIBLE_CONFIG": str(PROJECT / "ansible.cfg")}
        done = subprocess.run(
            ["sh", "-c", f"exec 2>&1; {script}"],
            cwd=self._folder,
            env=env,
            input="",
            stdout=subprocess.PIPE,
            text=True,
            check=False,
        )
        return done.stdout, done.returncode
