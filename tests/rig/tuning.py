"""A host in a folder, with a kernel's files and a boot loader, for the role gpu_tuning.

The real update-grub is in tests/slow/test_patch_day.py. No registry here has grubby, so its
stand-in follows update_args and update_bls_fragment in EL 9's grubby-bls, of grubby 8.40-63.
"""

import re
from pathlib import Path

from . import machines
from .shell import run

KERNEL, OLDER = "6.1.0-10-amd64", "6.1.0-9-amd64"
NUMA, THP = "proc/sys/kernel/numa_balancing", "sys/kernel/mm/transparent_hugepage/enabled"
COMPACTION = "proc/sys/vm/compaction_proactiveness"
_AT_BOOT = {
    NUMA: 1,
    THP: "always [madvise] never",
    COMPACTION: 0,
    "proc/sys/vm/compact_unevictable_allowed": 0,
}
_MKCONFIG = """
    for x in etc/default/grub etc/default/grub.d/*.cfg; do [ ! -e $x ] || . ./$x; done
    echo "${GRUB_DEFAULT:-0}"; echo "$GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"
"""
_ENTRY = "menuentry 'Linux' $menuentry_id_option 'gnulinux-%s' {\n\tlinux /boot/vmlinuz-%s %s\n}\n"


def cpuinfo(vendor="AuthenticAMD", flags="fpu"):
    return f"processor\t: 0\nvendor_id\t: {vendor}\nflags\t\t: {flags} sse\n"


def untuned(root, command_line="ro"):
    """The kernel's files on bare metal."""
    for name, value in {
        **_AT_BOOT,
        "proc/cpuinfo": cpuinfo(),
        "proc/cmdline": command_line,
    }.items():
        machines.write(Path(root, name), value)


class Host:
    def __init__(self, root):
        self.root, self.calls = root, []
        for kernel in (OLDER, KERNEL):
            self.install(kernel)

    def write(self, path, text):
        machines.write(self.root / path, text)

    def read(self, path):
        return (self.root / path).read_text().strip()

    def install(self, kernel):
        self.write(f"boot/vmlinuz-{kernel}", "")

    def files(self):
        paths = (path for path in self.root.glob("[beprv]*/**/*") if path.is_file())
        return {str(path.relative_to(self.root)): path.read_text() for path in paths}

    def reboot(self, line=None):
        """`line` is for a boot that does not heed the menu."""
        processor = self.root / "proc/cpuinfo"
        kept = processor.read_text().strip() if processor.exists() else cpuinfo().strip()
        untuned(self.root, f"BOOT_IMAGE=/vmlinuz-{KERNEL} {line or self.next_line()}")
        self.write("proc/cpuinfo", kept)
        if "numa_balancing=disable" in self.read("proc/cmdline"):
            self.write(NUMA, 0)
        for path in self.root.glob("run/*"):
            path.unlink()

    def run(self, *argv):
        assert argv[0] == self.tool
        self.calls.append(argv)
        self.act(*argv[1:])


class Debian(Host):
    tool = "update-grub"

    def set_line(self, line):
        self.write("etc/default/grub", f"GRUB_CMDLINE_LINUX='{line}'")
        self.act()

    def act(self):
        default, line = run("sh", "-ec", _MKCONFIG, cwd=self.root).splitlines()
        found = (path.name.partition("-")[2] for path in self.root.glob("boot/vmlinuz-*"))
        kernels = sorted(found, key=lambda each: -int(each.split("-")[1]))
        entries = "".join(_ENTRY % (each, each, line) for each in kernels)
        self.write("boot/grub/grub.cfg", f'set default="{default}"\n{entries}')

    def next_line(self):
        return re.search(r"vmlinuz-\S+(.*)", self.read("boot/grub/grub.cfg"))[1].strip()


class El(Host):
    tool = "grubby"

    def set_line(self, line):
        self.write("boot/grub2/grub.cfg", 'set default="${saved_entry}"\nblscfg')
        self.write("etc/default/grub", f'GRUB_CMDLINE_LINUX="{line}"')
        self.write("etc/kernel/cmdline", line)
        for kernel in (OLDER, KERNEL):
            self.set_entry(kernel, line)

    def set_entry(self, kernel, line):
        text = f"title EL\nlinux /vmlinuz-{kernel}\noptions {line}"
        self.write(f"boot/loader/entries/id-{kernel}.conf", text)

    def act(self, *options):
        given = dict(option.split("=", 1) for option in options)
        assert given["--update-kernel"] == "ALL"
        removed, added = (given.get(name, "").split() for name in ("--remove-args", "--args"))
        names = {word.partition("=")[0] for word in added}

        def update(match):
            words = match[2].split()
            for word in set(removed) & set(words):
                words.remove(word)
            kept = [word for word in words if word.partition("=")[0] not in names]
            return match[1] + " ".join([*kept, *added])

        for pattern, line in (
            ("etc/default/grub", '(GRUB_CMDLINE_LINUX=")([^"]+)'),
            ("boot/loader/entries/*.conf", "(options )(.*)"),
            ("etc/kernel/cmdline", "()(.+)"),
        ):
            for path in self.root.glob(pattern):
                path.write_text(re.sub(line, update, path.read_text()))

    def next_line(self):
        return self.read(f"boot/loader/entries/id-{KERNEL}.conf").partition("options ")[2]
