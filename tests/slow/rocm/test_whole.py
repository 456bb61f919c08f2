"""Exit 0 means that ROCm can run: its files are whole, its tools start, its needs are met."""

import pytest

from rig.other_packages import KERNEL

REPORT = ("-e", "gpu_report_strict=true")


def test_damaged_files_are_drift_on_request_and_are_repaired(host):
    host.release("6.2.4")
    host.sh("rm -r /opt/rocm-6.2.4/lib; echo '# edited' >> /opt/rocm/bin/rocm-smi; ldconfig")
    assert host.info("6.2.4")["changes"] == []
    report = host.run(
        "6.2.4", *REPORT, playbook="gpufleet.node.report", rocm_verify_files=True, fails=True
    )
    assert "repair hsa-rocr" in report.text

    repaired = host.release("6.2.4", verify_files=True)["installed"]
    assert [package.split()[0] for package in repaired] == ["hsa-rocr", "rocm-smi-lib"]
    host.assert_at("6.2.4")
    assert not host.release("6.2.4", verify_files=True)["changed"]


def test_amd_smi_gets_what_it_only_recommends_and_no_more(host):
    host.release("6.2.4")
    assert host.sh("/opt/rocm/bin/amd-smi") == "ROCm 6.2.4\n"
    assert "bash-completion" not in host.packages()

    host.manage("remove libdrm-amdgpu-dev", "remove --noautoremove libdrm-amdgpu-devel")
    host.release("6.2.4")
    assert host.sh("/opt/rocm/bin/amd-smi") == "ROCm 6.2.4\n"


def test_a_tool_that_does_not_start_fails_every_run_until_it_does(host):
    host.release("6.4.3")
    shadow = "/usr/local/lib/python3.11/dist-packages/yaml.py"
    host.sh(f"mkdir -p $(dirname {shadow}); echo 'import missing_library' > {shadow}")
    try:
        for _run in range(2):
            message = host.release("6.2.4", fails=True)["msg"]
            assert "amd-smi does not start" in message
            assert "missing_library" in message
    finally:
        host.sh(f"rm {shadow}")
    assert host.release("6.2.4")["changed"]
    assert not host.release("6.2.4")["changed"]


@pytest.mark.xdist_group("debian12")
@pytest.mark.parametrize("shared_host", ["debian12"], indirect=True)
def test_a_cloud_kernel_gets_the_package_with_amdgpu(host):
    host.release("6.2.4")
    host.host.replay("mi50")
    host.sh(f"""
        mkdir -p /lib/modules/{KERNEL}; : > /lib/modules/{KERNEL}/modules.dep
        rm /etc/os-release; printf 'ID=ubuntu\\nVERSION_ID="22.04"\\n' > /etc/os-release
    """)
    try:
        package = f"linux-modules-extra-{KERNEL}"
        assert f"has no amdgpu module: install {package}" in host.run(None).text
        assert host.release("6.2.4")["installed"] == [f"{package} 1-1"]
    finally:
        host.sh(f"rm -r /lib/modules/{KERNEL}; ln -sf /usr/lib/os-release /etc")
        host.host.replay("mi210")


@pytest.mark.parametrize(
    ("image", "release", "packages", "headers"),
    [
        ("debian11", 61, [], "libstdc++-10-dev"),
        ("debian13", "6.4.3", ["hip-dev"], "libstdc++-14-dev"),
    ],
)
def test_amds_compiler_installs_where_gcc_11_is_not_to_be_had(
    new_host, image, release, packages, headers
):
    host = new_host(image)
    host.release(release, packages=packages)
    assert {"rocm-llvm", headers} <= set(host.packages())
    host.use_debian(False)
    host.manage("check", None)
    host.release(None, state="absent")
    assert [name for name in host.packages() if "rocm" in name] == []
