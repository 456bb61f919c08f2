"""Which kernel boots next, and whether it may. The real GRUB and DKMS are in a slow test."""

import time
from datetime import datetime
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._patch import (
    grub,
    kernels,
    menu,
    outlook,
    steps,
)
from ansible_collections.gpufleet.node.plugins.module_utils._system.commands import Result

OLD, NEW = "6.1.0-9-amd64", "6.1.0-10-amd64"
IN_TREE, FROM_DKMS = "kernel/drivers/gpu/drm/amd/amdgpu/amdgpu.ko.xz", "updates/dkms/amdgpu.ko"
# As 00_header and 10_linux of Debian's grub-common write them.
HEADER = """if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="%s"
fi
function load_video {
  insmod all_video
}
"""
ENTRY = "menuentry '%s' --class os $menuentry_id_option '%s' {\n\tlinux\t/boot/vmlinuz-%s ro\n}\n"
DEBIAN = (
    ENTRY % ("Debian", "gnulinux-simple-1", NEW)
    + "submenu 'Advanced options' $menuentry_id_option 'gnulinux-advanced-1' {\n"
    + "".join(ENTRY % (f"Linux {k}", f"gnulinux-{k}-advanced-1", k) for k in (NEW, OLD))
    + "}\n"
)


class Host:
    """It runs OLD, with NEW installed."""

    def __init__(self, root):
        self.root, self.said = root, {"grub-probe --target=fs": "ext2"}

    def write(self, path, text="x"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def install(self, kernel, module):
        self.write(f"boot/vmlinuz-{kernel}")
        self.write(f"boot/initrd.img-{kernel}")
        self.write(
            f"modules/{kernel}/modules.dep", f"kernel/fs/ext4.ko:\n{module}: kernel/drm.ko\n"
        )

    def set_menu(self, default, entries=DEBIAN, **environment):
        self.write("boot/grub/grub.cfg", HEADER % default + entries)
        self.write("boot/grub/grubenv", "".join(f"{k}={v}\n" for k, v in environment.items()))

    def use_dkms(self, status="installed"):
        self.write("dkms/6.12.12/source")
        self.said["dkms status"] = f"amdgpu/6.12.12, {NEW}, x86_64: {status}\n"

    def attempt(self, *argv):
        return Result(0, self.said.get(" ".join(argv[:2]), ""), "")

    def edit_environment(self, _program, file, _verb, *values):
        Path(file).write_text(Path(file).read_text() + "".join(f"{each}\n" for each in values))


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Host(tmp_path)
    for module, names in {
        kernels: {"BOOT": "boot", "MODULES": "modules", "DKMS": "dkms", "_EFI": "efi"},
        menu: {"BOOT": "boot", "DROP_IN": "drop-in", "_COMMAND_LINE": "cmdline"},
        grub: {"DROP_IN": "drop-in"},
        outlook.reboot: {"NOTE": "{}.reboot"},
        outlook: {"_FLAG": "reboot-required", "_DPKG": "dpkg"},
    }.items():
        for name, path in names.items():
            monkeypatch.setattr(module, name, str(tmp_path / path))
    for module in (kernels, grub):
        monkeypatch.setattr(module, "attempt", host.attempt)
        monkeypatch.setattr(module, "has", lambda _program: False)
    monkeypatch.setattr(grub, "run", host.edit_environment)
    monkeypatch.setattr(outlook.installer, "package_manager", lambda: "apt")
    for module in (outlook, kernels.amdgpu):
        monkeypatch.setattr(module, "running_kernel", lambda: OLD)
    monkeypatch.setattr(kernels.amdgpu, "is_loaded", lambda: True)
    host.write("cmdline", f"BOOT_IMAGE=/boot/vmlinuz-{OLD} ro")
    for kernel in (OLD, NEW):
        host.install(kernel, IN_TREE)
    host.set_menu("0")
    return host


@pytest.mark.parametrize(
    ("default", "environment", "kernel"),
    [
        ("0", {}, NEW),
        ("1>1", {}, OLD),
        (f"Advanced options>Linux {OLD}", {}, OLD),
        (f"gnulinux-advanced-1>gnulinux-{OLD}-advanced-1", {}, OLD),
        ("an entry that is gone", {}, NEW),
        ("${saved_entry}", {}, NEW),
        ("${saved_entry}", {"saved_entry": "1>1"}, OLD),
        ("0", {"next_entry": "1>1"}, OLD),
        ("${chosen_by_a_script}", {}, None),
    ],
)
def test_the_next_kernel_is_grubs_choice(host, default, environment, kernel):
    host.set_menu(default, **environment)
    assert outlook.look().next == kernel


def boot_as_el(host, saved):
    for kernel in (OLD, NEW):
        host.write(f"boot/loader/entries/id-{kernel}.conf", f"title EL\nlinux /vmlinuz-{kernel}\n")
    counter = 'if [ "${boot_counter}" = "0" ]; then\n    set default=1\nfi\n'
    host.set_menu("${saved_entry}", f"{counter}insmod blscfg\nblscfg\n", saved_entry=saved)


@pytest.mark.parametrize("saved", ["0", f"id-{NEW}"])
def test_a_saved_default_is_kept_through_a_trial_and_put_back(host, saved):
    boot_as_el(host, saved)

    grub.keep(OLD)
    assert outlook.look() == (OLD, OLD, NEW, True)
    steps.clear_kernel(tries=False)
    assert outlook.look().next == OLD
    steps.clear_kernel(tries=True)
    assert (menu.read_menu().once, menu.read_menu().default) == (f"id-{NEW}", f"id-{OLD}")
    grub.release()
    assert (menu.read_menu().default, outlook.look().is_kept) == (saved, False)


def test_a_grub_that_cannot_forget_an_entry_gets_a_new_default(host):
    boot_as_el(host, "0")
    host.said["grub-probe --target=abstraction"] = "lvm"
    grub.keep(OLD)

    steps.clear_kernel(tries=True)

    assert (menu.read_menu().once, outlook.look().next) == ("", NEW)


@pytest.mark.parametrize(
    ("module", "dkms", "cause"),
    [
        ("kernel/other.ko", None, "has no amdgpu module"),
        (IN_TREE, "installed", "has no amdgpu from DKMS. Its headers are missing"),
        ("weak-updates/amdgpu.ko", "installed-weak from 6.0", "has no amdgpu from DKMS"),
        (FROM_DKMS, "built", "has no amdgpu from DKMS"),
        (FROM_DKMS, "installed (WARNING! Diff between built and installed module!)", "from DKMS"),
    ],
)
@pytest.mark.parametrize("has_grub", [True, False])
def test_no_reboot_leads_into_a_kernel_without_its_driver(host, module, dkms, cause, has_grub):
    host.install(NEW, module)
    if dkms:
        host.use_dkms(dkms)
    if not has_grub:
        host.write("cmdline", "ro")
    with pytest.raises(GpuError, match=f"not rebooted. Kernel {NEW} .*{cause}"):
        steps.clear_kernel(tries=False)


def test_missing_headers_are_installed_and_the_driver_is_built(host, monkeypatch):
    host.use_dkms("added")
    done = []

    def run(*argv):
        done.append(argv[:2])
        host.install(NEW, FROM_DKMS)
        host.use_dkms()

    monkeypatch.setattr(kernels, "run", run)
    monkeypatch.setattr(kernels.installer, "install", done.extend)

    steps._prepare_kernel(patches=False)

    assert done[0].endswith(f"-{NEW}")
    assert done[1:] == [("dkms", "install"), ("dracut", "--force")]


def test_a_host_without_amdgpu_needs_none_but_needs_its_initramfs(host, monkeypatch):
    monkeypatch.setattr(kernels.amdgpu, "is_loaded", lambda: False)
    host.install(NEW, "kernel/other.ko")
    assert kernels.why_unfit(NEW) is None
    host.write(f"boot/initrd.img-{NEW}", "")
    assert "has no initramfs" in kernels.why_unfit(NEW)


@pytest.mark.parametrize(
    ("key", "enrolled", "cause"),
    [
        ("", 1, "It is not signed"),
        ("0A:1B:2C", 0x0A1B2D, "not enrolled"),
        ("0A:1B:2C", 0x0A1B2C, None),
        ("FA:1B:\n\t\t2C", 0xFA1B2C, None),
    ],
)
def test_secure_boot_needs_an_enrolled_key(host, key, enrolled, cause):
    host.install(NEW, FROM_DKMS)
    host.use_dkms("installed (original_module exists)")
    host.said["modinfo -k"] = key
    assert kernels.why_unfit(NEW, thorough=True) is None

    host.write("efi/efivars/SecureBoot-8be4df61", "\6\0\0\0\1")
    (host.root / "efi/efivars/MokListRT-605dab50").write_bytes(certificate(enrolled))

    found = kernels.why_unfit(NEW, thorough=True)
    assert cause in found if cause else found is None


def certificate(serial):
    key, name = Ed25519PrivateKey.generate(), x509.Name([])
    times = (datetime(2020, 1, 1), datetime(2040, 1, 1))
    builder = x509.CertificateBuilder(name, name, key.public_key(), serial, *times)
    return builder.sign(key, None).public_bytes(Encoding.DER)


def test_the_report_names_each_cause_of_a_reboot(host):
    host.write("dpkg/libc6:amd64.list")
    host.write("reboot-required")
    host.write("reboot-required.pkgs", f"linux-image-{NEW}\ndbus\n")

    plan = outlook.survey_kernel(Plan({"reboot_required": True}))

    assert plan.state["reboot_due_for"] == [f"kernel {NEW}", "libc6", "dbus", "amdgpu"]
    assert [each.kind for each in plan.findings] == ["reboot"]


def test_only_a_time_between_the_boot_and_now_counts():
    times = (0, time.time() - 1, time.time() + 60)
    assert list(map(outlook._is_since_boot, times)) == [False, True, False]


def test_a_reboot_must_have_happened_and_led_to_the_kernel(host):
    with pytest.raises(GpuError, match="has not rebooted"):
        steps.check_boot(Path("/proc/sys/kernel/random/boot_id").read_text().strip(), None)
    with pytest.raises(GpuError, match=f"came back on kernel {OLD}, and not on {NEW}"):
        steps.check_boot("an earlier boot", NEW)
    steps.check_boot("an earlier boot", OLD)
