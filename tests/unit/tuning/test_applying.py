"""On, through a reboot, and off again, under both boot loaders."""

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.module_utils._base.plan import Plan
from ansible_collections.gpufleet.node.plugins.module_utils._patch import menu, outlook
from ansible_collections.gpufleet.node.plugins.module_utils._system import reboot
from rig.tuning import COMPACTION, KERNEL, NUMA, OLDER, THP, Debian, El

both = pytest.mark.parametrize("host", [Debian, El], indirect=True)
on_el = pytest.mark.parametrize("host", [El], indirect=True)
AT_BOOT = ["pci=realloc=off", "iommu=pt", "processor.max_cstate=0"]
SYSCTL, NEWER = "etc/sysctl.d/90-gpufleet-tuning.conf", "6.1.0-11-amd64"


def refusal(role):
    """With the proof that it comes before any change."""
    before = role.host.files()
    with pytest.raises(GpuError) as error:
        role.apply(True)
    assert role.host.files() == before
    return str(error.value).replace(f"{role.host.root}/", "")


@both
def test_on_and_off_again(host, role):
    before = host.files()
    diff = role.apply(True, check=True)["diff"]
    assert "add pci=realloc=off iommu=pt numa_balancing=disable" in diff[0]["prepared"]
    assert "kernel.numa_balancing = 0\n" in "".join(each["after"] for each in diff[1:])
    assert role.plan(True).impact == 0
    assert host.files() == before

    assert role.apply(True)["plan"]["state"]["reboot_required"]
    assert (host.read(NUMA), reboot.noted()) == ("0", AT_BOOT)
    for enabled in (True, None):
        assert [kind for kind, _message in role.findings(enabled)] == ["reboot"]
    host.reboot()
    assert role.findings(True) == role.findings() == []

    role.apply(False)
    assert host.read(NUMA) == "1"
    assert "due, for the removal of pci=realloc=off, the rem" in role.findings(False)[0][1]
    host.reboot()
    assert role.findings(False) == []
    assert (host.files(), len(host.calls)) == (before, 2)


@both
def test_a_change_of_mind_before_the_reboot_calls_it_off(host, role):
    role.apply(True)
    role.apply(False)
    assert reboot.noted() == []
    role.apply(True)
    host.reboot()
    role.apply(False)
    role.apply(True)
    assert role.findings(True) == []


@both
def test_a_skip_takes_back_only_what_it_names(host, role):
    role.apply(True)
    host.reboot()
    role.apply(True, "iommu, numa_balancing")
    assert set(host.next_line().split()) == {"ro", "pci=realloc=off", "processor.max_cstate=0"}
    assert (host.read(NUMA), reboot.noted()) == ("1", ["the removal of iommu=pt"])
    assert SYSCTL not in host.files()


@both
def test_a_reboot_that_brings_nothing_is_drift_and_is_not_asked_for_again(host, role):
    role.apply(True)
    host.reboot("ro iommu=pt")
    role.apply(True)
    ((kind, message),) = role.findings(True)
    assert (kind, reboot.noted()) == ("tuning", [])
    assert "rebooted without pci=realloc=off processor.max_cstate=0, though" in message


@both
def test_arguments_that_someone_took_out_come_back_with_a_new_reboot(host, role):
    role.apply(True)
    (host.root / "etc/default/grub.d/zz-gpufleet-tuning.cfg").unlink(missing_ok=True)
    host.set_line("ro")
    host.reboot()
    role.apply(True)
    assert reboot.noted() == AT_BOOT


def test_maintain_and_the_report_know_of_the_reboot_and_name_it_once(host, role, monkeypatch):
    monkeypatch.setattr(outlook, "look", lambda: outlook.Outlook("old", None, None, False))
    monkeypatch.setattr(outlook, "_replaced_packages", lambda: ["libc6"])
    monkeypatch.setattr(outlook, "_FLAG", str(host.root / "flag"))
    role.apply(True)
    own = role.plan(True)

    survey = outlook.survey_kernel(Plan(), [own])

    assert outlook.look().reboot_causes() == ["libc6", *AT_BOOT]
    assert [each.kind for each in (*own.findings, *survey.findings)] == ["reboot"]


@both
@pytest.mark.parametrize(
    "word",
    [
        *("iommu=off", "iommu=nopt", "amd_iommu=fullflush,off", "iommu.passthrough=0"),
        *("pci=noaer,realloc", "pci=realloc=on", "numa-balancing=enable", "processor.max_cstate=2"),
    ],
)
def test_an_argument_that_contradicts_ours_is_refused_by_name(host, role, word):
    host.set_line(f"ro {word}")
    said = refusal(role)
    assert said.startswith(f"{word} in ")
    assert said.count("contradicts") == 1
    role.apply(True, said.split()[-3])
    assert word in host.next_line()


@pytest.mark.parametrize(
    ("line", "rival"),
    [
        ('iommu="nopt"', 'iommu="nopt"'),
        ('"iommu=nopt"', '"iommu=nopt"'),
        ("iommu=pt iommu=nopt", "iommu=nopt"),
        ("iommu=off iommu=pt", "iommu=off"),
        ("iommu=nopt iommu=pt", None),
        ('note="x iommu=off"', None),
        ("ro -- iommu=off", None),
        ("intel_iommu=off xiommu=off pci=noaer", None),
    ],
)
def test_a_line_is_read_as_the_kernel_reads_it(host, role, line, rival):
    host.set_line(line)
    assert [each.split()[0] for each in role.plan(True).refusals] == [rival] * bool(rival)


@both
def test_the_users_own_arguments_outlive_ours(host, role):
    line = "ro iommu=pt pci=bfsort pci=noaer processor.max_cstate=1 numa_balancing=disable"
    host.set_line(line)
    host.reboot()
    role.apply(True)
    assert sorted(host.next_line().split()) == sorted([*line.split(), "pci=realloc=off"])
    host.reboot()
    role.apply(False)
    assert sorted(host.next_line().split()) == sorted(line.split())
    assert (host.read(NUMA), reboot.noted()) == ("0", ["the removal of pci=realloc=off"])


@both
def test_the_users_own_argument_gets_its_reboot_too(host, role):
    host.set_line(" ".join([*AT_BOOT, "numa_balancing=disable"]))
    role.apply(True)
    assert (host.calls, reboot.noted()) == ([], AT_BOOT)


@both
@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("has_acted", [False, True])
def test_a_killed_run_is_finished(host, role, monkeypatch, enabled, has_acted):
    role.apply(not enabled)
    host.reboot()
    act = host.act

    def die(*options):
        if has_acted:
            act(*options)
        raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(host, "act", die)
        with pytest.raises(SystemExit):
            role.apply(enabled)
    role.apply(enabled)

    assert ("iommu=pt" in host.next_line(), len(reboot.noted())) == (enabled, 3)
    role.apply(False)
    assert (host.next_line(), host.read(NUMA)) == ("ro", "1")


@both
def test_a_tool_that_fails_leaves_the_boot_as_it_was(host, role, monkeypatch):
    before = host.files()

    def fail(*_options):
        if isinstance(host, Debian):
            host.write("boot/grub/grub.cfg", "half a menu")
        raise GpuError("No space left.")

    monkeypatch.setattr(host, "act", fail)
    with pytest.raises(GpuError, match="No space left"):
        role.apply(True)

    assert {path: text for path, text in host.files().items() if "var/" not in path} == before
    assert role.plan(True).changes


def test_a_drop_in_is_named_for_its_argument_or_for_dropping_ours(host, role):
    host.write("etc/default/grub.d/50-cloud.cfg", "echo hi; GRUB_CMDLINE_LINUX_DEFAULT=iommu=off")
    host.write("etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX=quiet")
    host.write(
        "etc/default/grub.d/zzzz.cfg", 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX pci=realloc"'
    )
    other, rival, later = refusal(role).splitlines()
    assert other.startswith("pci=realloc in etc/default/grub.d/zzzz.cfg contradicts")
    assert rival.startswith("iommu=off in etc/default/grub.d/50-cloud.cfg contradicts iommu=pt.")
    assert later.startswith("etc/default/grub.d/zzz.cfg replaces GRUB_CMDLINE_LINUX")

    host.write("etc/default/grub.d/60-bad.cfg", 'GRUB_CMDLINE_LINUX="open')
    assert "cannot read etc/default/grub.d/60-bad.cfg" in refusal(role)


def test_update_grub_does_not_bring_in_a_kernel_unless_the_running_one_is_kept(host, role):
    host.install(NEWER)
    assert f"kernel {NEWER} the next to boot. Kernel {NEWER} is only half" in refusal(role)

    kept = f"{menu.FORMER}0\nGRUB_DEFAULT=gnulinux-{KERNEL}"
    host.write("etc/default/grub.d/zz-gpufleet.cfg", kept)
    role.apply(True)
    assert menu.menu_on_disk().next == KERNEL


def test_a_menu_that_would_boot_another_kernel_is_put_back(host, role):
    host.write("etc/default/grub.d/edited.cfg", "GRUB_DEFAULT=1")
    with pytest.raises(GpuError, match="changed which kernel boots next"):
        role.apply(True)
    assert (menu.menu_on_disk().next, host.next_line(), reboot.noted()) == (KERNEL, "ro", [])


@on_el
def test_grubby_may_not_overwrite_what_only_one_entry_has(host, role):
    host.set_entry(OLDER, "ro pci=noaer")
    assert f"id-{OLDER}.conf differ in pci=, which grubby would overwrite" in refusal(role)
    host.set_entry(OLDER, "ro iommu=off")
    assert refusal(role).startswith(f"iommu=off in boot/loader/entries/id-{OLDER}.conf")
    host.set_entry(OLDER, "ro -- single")
    assert "has --, after which" in refusal(role)


@on_el
def test_an_argument_that_one_entry_had_stays_the_users(host, role):
    host.set_entry(KERNEL, "ro iommu=pt $tuned_params")
    role.apply(True)
    role.apply(False)
    assert set(host.next_line().split()) == {"ro", "iommu=pt", "$tuned_params"}


@on_el
def test_an_entry_that_lacks_ours_gets_them_without_a_reboot(host, role):
    role.apply(True)
    host.reboot()
    host.set_entry(OLDER, "ro")
    role.apply(True)
    assert "iommu=pt" in host.read(f"boot/loader/entries/id-{OLDER}.conf")
    assert reboot.noted() == []


@pytest.mark.parametrize("cause", ["not booted by GRUB", "no tool", "an entry of the user's"])
def test_an_unknown_boot_loader_is_left_alone(host, role, cause):
    if cause == "no tool":
        host.tool = None
    elif cause == "not booted by GRUB":
        host.write("proc/cmdline", r"initrd=\initrd ro")
    else:
        host.write("boot/grub/grub.cfg", "menuentry 'Mine' {\nlinux /vmlinuz-1 ro\n}")

    role.apply(True)

    ((kind, message),) = role.findings(True)
    assert f"left alone. Add {' '.join(AT_BOOT)} to the kernel's command line" in message
    assert (kind, host.calls, host.read(NUMA), reboot.noted()) == ("tuning", [], "0", [])
    host.write("proc/cmdline", " ".join(AT_BOOT))
    assert role.findings(True) == []
    host.write("proc/cmdline", "numa_balancing=enable")
    assert refusal(role).startswith("numa_balancing=enable in proc/cmdline contradicts")


def test_what_cannot_be_taken_out_of_the_boot_loader_is_named_and_remembered(host, role):
    role.apply(True)
    host.tool = None
    role.apply(False)
    assert "Take out pci=realloc=off iommu=pt" in role.findings(False)[-1][1]
    host.tool = Debian.tool
    role.apply(False)
    assert host.next_line() == "ro"


def test_a_host_whose_gpus_are_gone_keeps_its_settings_until_false(host, role):
    role.apply(True)
    role.use_gpu("744c")
    assert not role.apply(True)["changed"]
    role.apply(False)
    assert host.next_line() == "ro"


def test_live_values_go_back_unless_someone_else_has_set_them_since(host, role):
    role.use_gpu("74a0")
    role.apply(True)
    assert [host.read(each) for each in (NUMA, THP, COMPACTION)] == ["0", "always", "20"]
    host.write(THP, "always madvise [never]")
    role.apply(True)
    host.write(COMPACTION, 50)
    host.write("etc/sysctl.conf", "kernel.numa_balancing = 0")

    role.apply(False)

    assert [host.read(each) for each in (NUMA, THP, COMPACTION)] == ["0", "madvise", "50"]


def test_a_live_value_stays_where_the_user_has_added_its_argument(host, role):
    role.apply(True)
    host.set_line("numa_balancing=disable")
    role.apply(False)
    assert (host.next_line(), host.read(NUMA)) == ("numa_balancing=disable", "0")


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"etc/sysctl.d/10-a.conf": "-kernel/numa_balancing=1"}, "etc/sysctl.d/10-a.conf"),
        ({"etc/sysctl.conf": "kernel.numa_balancing = 1"}, "etc/sysctl.conf"),
        ({"usr/lib/sysctl.d/99-a.conf": "kernel.numa_balancing=1"}, "usr/lib/sysctl.d/99-a.conf"),
        ({"usr/lib/sysctl.d/50-a.conf": "kernel.numa_balancing=1"}, None),
        ({"lib/sysctl.d/99-a.conf": "kernel.numa_balancing=1", "etc/sysctl.d/99-a.conf": ""}, None),
        ({"etc/sysctl.conf": "# kernel.numa_balancing=1\nkernel.numa_balancing_x=1"}, None),
        ({"etc/tuned/bootcmdline": 'TUNED_BOOT_CMDLINE="iommu=off"'}, "etc/tuned/bootcmdline"),
    ],
)
def test_a_file_that_works_against_ours_is_refused(host, role, files, named):
    for path, text in files.items():
        host.write(path, text)
    assert f" in {named} contradicts" in refusal(role) if named else role.apply(True)["changed"]


def test_so_is_a_profile_of_a_tuned_that_starts_at_boot(host, role):
    role.use_gpu("74a0")
    host.write("etc/tuned/active_profile", "db")
    host.write("etc/tuned/db/tuned.conf", "[main]\ninclude=db\n[sysctl]\nkernel.numa_balancing=0")
    host.write(
        "usr/lib/tuned/db/tuned.conf",
        "[vm]\ntransparent_hugepages=never\n[sysctl]\nkernel.numa_balancing = 1\n"
        "[sysctl.arm]\nuname_regex=aarch64\nvm.compaction_proactiveness=0",
    )
    assert role.plan(True).refusals == []
    host.write("etc/systemd/system/multi-user.target.wants/tuned.service", "")
    assert refusal(role) == (
        "transparent_hugepages=never in usr/lib/tuned/db/tuned.conf contradicts AMD's always. Take "
        "it out, or add transparent_hugepage to gpu_tuning_skip."
    )


@pytest.mark.parametrize("text", ["{", "[]", '{"former": []}', '{"added": [1]}'])
def test_a_damaged_record_is_refused(host, role, text):
    host.write("var/lib/gpufleet/tuning.json", text)
    assert refusal(role).startswith("Cannot use var/lib/gpufleet/tuning.json")
