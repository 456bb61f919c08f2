"""The JSON and the page."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.node.plugins.plugin_utils._burn_in import request, results
from rig.burn_in import ADDRESSES, MEMORY, TO_PEER, Fleet, names, some_slow

FORMAT_1 = {
    "host": "gpu1",
    "passed": False,
    "time": "2027-01-02T06:00:00Z",
    "seconds": 600,
    "problems": [],
    "notes": ["There are too few like hosts."],
    "gpus": [
        {
            "address": "0000:05:00.0",
            "serial_number": "692251001124",
            "model": "AMD Instinct MI300X",
            "kind": "AMD Instinct MI300X [74a1], SPX/NPS1",
            "problems": ["It is slow."],
            "figures": [
                {
                    "measure": "gpu_to_gpu",
                    "gb_per_s": 24.1,
                    "path": "XGMI of 50 GB/s",
                    "peer": "0000:15:00.0",
                    "host_median": 48.8,
                    "fleet_median": None,
                    "measured_twice": True,
                    "slow": True,
                }
            ],
        }
    ],
}


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed((folder / results.PAGE).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, tag, kind=None):
        return [found for name, found in self.tags if name == tag and found.get("class") == kind]


def hosts_in(folder):
    return json.loads((folder / results.JSON).read_text())["hosts"]


def test_a_run_replaces_its_own_hosts_and_keeps_format_1_whole(tmp_path):
    (tmp_path / results.JSON).write_text(json.dumps({"format_version": 1, "hosts": [FORMAT_1]}))

    for slow in ({("gpu2", ADDRESSES[0], MEMORY): 0.5}, {}):
        results.add(str(tmp_path), Fleet(slow).burn_in(["gpu2"]))

    kept, new = hosts_in(tmp_path)
    assert (kept, new["host"], new["passed"]) == (FORMAT_1, "gpu2", True)


def test_nodes_that_end_at_once_lose_none_of_each_others_results(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: results.add(str(tmp_path), Fleet().burn_in([name])), names(8)))

    assert [host["host"] for host in hosts_in(tmp_path)] == names(8)


@pytest.mark.parametrize("text", ["", "[]", '{"hosts": []}', '{"format_version": 2, "hosts": []}'])
def test_a_file_that_is_not_ours_is_refused_and_kept(tmp_path, text):
    (tmp_path / results.JSON).write_text(text)

    for attempt in (results.require_usable, lambda folder: results.add(folder, [])):
        with pytest.raises(GpuError, match=r"Cannot use the earlier results .* Move the file"):
            attempt(str(tmp_path))

    assert (tmp_path / results.JSON).read_text() == text


def test_a_folder_is_checked_without_being_made(tmp_path):
    (tmp_path / "file").touch()

    results.require_usable(f"{tmp_path}/new/deep")
    with pytest.raises(GpuError, match="Name another in gpu_acceptance_dir"):
        results.require_usable(f"{tmp_path}/file/below")

    assert not (tmp_path / "new").exists()


def test_each_measure_has_a_plot_with_every_gpu_and_the_slow_one_named(tmp_path):
    results.add(str(tmp_path), Fleet({("gpu0002", ADDRESSES[3], TO_PEER): 0.9}).burn_in(names(3)))

    page = Page(tmp_path)
    assert len(page.all("svg")) == 3
    assert (len(page.all("circle")), len(page.all("path", "slow"))) == (3 * 24 - 1, 1)
    assert any(text.startswith(f"gpu0002 {ADDRESSES[3]}, 4") for text in page.texts)


def test_many_outliers_are_all_listed_and_no_two_names_overlap(tmp_path):
    slow = some_slow(names(40), 90)
    results.add(str(tmp_path), Fleet(slow).burn_in(names(40)))

    page = Page(tmp_path)
    heights = [float(name["y"]) for name in page.all("text", "name")][:14]
    assert all(below - above >= 14.9 for below, above in zip(heights, heights[1:]))
    assert min(heights) >= 14
    assert sum("% slow in" in text for text in page.texts) == len(slow)


def test_text_from_hosts_stays_text_and_the_page_fetches_nothing(tmp_path):
    evil = '"><script>alert(1)</script><img src=x>{{ 7*7 }}'
    hosts = Fleet({(evil, ADDRESSES[0], MEMORY): 0.5}).burn_in([evil, "b"])
    hosts[0].problems.append(evil)
    hosts[0].notes.append(evil)
    for gpu in hosts[0].gpus:
        gpu.address += evil
        gpu.kind = gpu.model = gpu.serial_number = evil

    results.add(str(tmp_path), hosts)

    page = Page(tmp_path)
    assert not {"script", "img", "link", "a"} & {tag for tag, _attributes in page.tags}
    assert not any(re.search("src|href|^on", key) for _tag, found in page.tags for key in found)
    assert page.texts.count(evil) >= 4


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"unreachable": True}, "stopped answering"),
        ({"started": True, "finished": False, "failed": True}, "may have rebooted"),
        ({"failed": True, "msg": "Timeout exceeded"}, "Timeout exceeded"),
    ],
)
def test_a_host_without_an_answer_has_failed_and_is_on_the_page(tmp_path, answer, cause):
    results.add(str(tmp_path), [request.answered("gpu1", answer)])

    assert hosts_in(tmp_path)[0]["passed"] is False
    assert any(cause in text for text in Page(tmp_path).texts)
