"""The collection as users get it: built, installed elsewhere, and run on other Ansible releases."""

import json
import os
import re
import tarfile
import uuid

import pytest

from rig import cores, images, machines, mirror
from rig.guides import is_as_shown
from rig.hosts import Container
from rig.playbook import ENVIRONMENT, play
from rig.shell import PROJECT, run

pytestmark = pytest.mark.xdist_group("release")


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("ansible-galaxy", "collection", "build", "--output-path", folder, PROJECT, input="")
    return next(folder.glob("*.tar.gz"))


def install(source, folder):
    """Returns the environment in which only that copy of the collection exists."""
    env = {"ANSIBLE_COLLECTIONS_PATH": str(folder), "ANSIBLE_PIPELINING": "true"}
    command = ("ansible-galaxy", "collection", "install", "--offline", source)
    run(*command, cwd=folder, env={**os.environ, **env}, input="")
    return env


def on_path(programs):
    return {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def new_host():
    stand_in = mirror.ensure("apt", "dnf")
    container = Container(f"gpufleet-release-{uuid.uuid4().hex[:8]}")

    def start(image):
        container.start(image, "mi210", stand_in.podman_args).sh(images.COLD_PYTHON)
        container.sh("""
            useradd --create-home --password '*' sre
            cp -r /root/.ssh /home/sre; chown -R sre /home/sre
            echo 'sre ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/sre
        """)
        return container, {
            **container.variables(),
            **stand_in.variables,
            "ansible_user": "sre",
            "rocm_mirror": f"file://{mirror.MOUNT}",
            "rocm_version": 624,
            "is_kubernetes_node": "yes",
        }

    yield start
    container.remove()


def test_the_tarball_holds_the_product_alone(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    tops = {name.split("/")[0] for name in names if not name.endswith((".md", ".json"))}
    assert tops == {
        *("LICENSE", "changelogs", "docs", "examples", "meta", "playbooks", "plugins", "roles")
    }
    assert not [name for name in names if "__pycache__" in name]


def test_an_install_from_git_has_the_tarballs_files(tmp_path):
    def files(source, folder):
        folder.mkdir()
        install(source, folder)
        return {path.relative_to(folder) for path in folder.glob("*/gpufleet/node/**/*")}

    clone = tmp_path / "clone"
    run("git", "clone", "--quiet", PROJECT, clone)
    run("ansible-galaxy", "collection", "build", "--output-path", tmp_path, clone, input="")
    [built] = tmp_path.glob("*.tar.gz")
    assert files(f"git+file://{clone}", tmp_path / "git") == files(built, tmp_path / "tar") != set()


def test_the_readmes_commands_work_in_a_new_clone(new_host, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")  # tmp_path is too long to hold SSH's sockets.
    clone = home / "clone"
    run("git", "clone", "--quiet", PROJECT, clone)
    host, variables = new_host("debian12")
    host.upload(machines.cpu, "/srv/cpu")
    del variables["rocm_version"], variables["is_kubernetes_node"]
    (clone / "host_vars").mkdir()
    for name, own in {"gpu1": {}, "cpu1": {"gpu_sysroot": "/srv/cpu"}}.items():
        (clone / f"host_vars/{name}.json").write_text(json.dumps({**variables, **own}))
    blocks = re.findall(r"^```\w+\n(.*?)^```", (PROJECT / "README.md").read_text(), re.M | re.S)
    commands, table = blocks[:2]
    env = {**os.environ, **ENVIRONMENT, "HOME": str(home)}
    del env["ANSIBLE_CALLBACK_PLUGINS"]

    printed = run("sh", "-ec", commands, cwd=clone, env=env, input="")

    assert is_as_shown(printed, f"...\n{table}..."), printed
    elsewhere = run("ansible-galaxy", "collection", "list", cwd=home, env=env, input="")
    assert "gpufleet.node" in elsewhere


# Debian 11 has Python 3.9.
@pytest.mark.parametrize(("core", "image"), [("2.16", "debian11"), ("newest", "debian13")])
def test_the_main_job_runs_from_an_installed_copy(core, image, tarball, new_host, tmp_path):
    env = install(tarball, tmp_path)
    env.update(on_path(cores.ensure(core)), ANSIBLE_INJECT_FACT_VARS="false")
    env["ANSIBLE_CALLBACK_PLUGINS"] = ""  # Ansible packs each module itself, as for a user.
    host, variables = new_host(image)
    fleet = {"gpu1": variables, "left-out": {"ansible_host": "127.0.0.1", "ansible_port": 9}}

    def run_playbook(name, *args, fails=False):
        playbook = f"gpufleet.node.{name}"
        result = play(
            fleet, "--limit=gpu1", *args, playbook=playbook, fails=fails, cwd=tmp_path, env=env
        )
        warnings = re.findall(r"\[(?:DEPRECATION )?WARNING\].*", result.output)
        # ansible-core 2.16 warns about the task with which it validates any role's arguments.
        assert [text for text in warnings if "a mapping for `action`" not in text] == []
        return result

    assert "Hosts: 1 would change" in run_playbook("site", "--check", "--diff").summary
    run_playbook("site", "--tags=gpu_access")
    assert host.sh("ls /etc/udev/rules.d /opt | grep -c -e rules$ -e rocm") == "2\n"
    assert "gpu1 amd 2 AMD Instinct MI210 6.2.4 changed" in run_playbook("site").summary
    assert host.sh("sh -lc rocminfo") == "ROCm 6.2.4\n"
    unpinned = run_playbook("site", "-e", "rocm_version=none")
    assert "gpu1 amd 2 AMD Instinct MI210 6.2.4 ok" in unpinned.summary
    assert run_playbook("site").changed == 0

    strict = ("-e", "gpu_report_strict=true")
    assert "ROCm wanted: 6.2.4, exporter: fresh" in run_playbook("report", *strict).text
    host.sh("""
        chmod 644 /etc/udev/rules.d/70-kfd.rules; dpkg -r amd-smi-lib
        systemctl stop prometheus_amd_rocm_stats.timer
    """)
    drifted = run_playbook("report", *strict, fails=True)
    assert (drifted.summary.count(" ~ "), drifted.changed) == (3, 0)
    run_playbook("site")
    run_playbook("report", *strict)

    run_playbook("uninstall")
    names = "-iname '*rocm*' -o -iname '*gpufleet*' -o -name '70-kfd*' -o -name '70-render*'"
    places = "/etc /opt /usr/local /var/lib/prometheus"  # dpkg removes an empty /opt
    assert host.sh(f"mkdir -p {places}; find {places} {names}") == ""


def test_ansible_doc_shows_every_module_filter_and_role(tarball, tmp_path):
    env = {**os.environ, **install(tarball, tmp_path)}
    for kind, pattern in {
        "module": "plugins/modules/*.py",
        "filter": "plugins/filter/*.py",
        "role": "roles/*/meta/argument_specs.yml",
    }.items():
        paths = sorted(PROJECT.glob(pattern))
        names = [f"gpufleet.node.{p.parents[1].name if kind == 'role' else p.stem}" for p in paths]
        shown = run(
            "ansible-doc", "--type", kind, "--json", *names, cwd=tmp_path, env=env, input=""
        )
        assert names
        assert [name for name in names if f'"{name}"' not in shown] == []


def test_galaxy_would_import_it(tarball, tmp_path):
    log = run("python", "-m", "galaxy_importer.main", tarball, cwd=tmp_path, input="")
    assert "Importer processing completed successfully" in log
    assert "WARNING" not in log, log
