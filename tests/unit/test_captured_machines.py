"""Detection on captures of real machines, which are other people's data and are not shipped."""

from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan


def test_detection_gives_the_expected_answers(captured_machine):
    root, expect = captured_machine
    found = scan(str(root))
    amd = [gpu for gpu in found.devices if gpu.vendor == "amd"]

    assert (found.vendor, found.counts) == (expect["vendor"], expect["counts"])
    for gpu in found.devices:
        assert gpu.fault is None
        if gpu.vendor == found.vendor:
            assert expect.get("product_name_contains", "") in gpu.product_name
    if "gfx_target" in expect:
        assert {gpu.gfx_target for gpu in amd} == {expect["gfx_target"]}
    if "render_nodes" in expect:
        assert sum(len(gpu.render_nodes) for gpu in amd) == expect["render_nodes"]
