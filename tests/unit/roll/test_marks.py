"""One reason holds the marks of several holders, whatever text their users give."""

import random

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._maintenance.marks import (
    Marks,
    as_mark,
    read_marks,
)

ROLL = "gpufleet: changing rocm (GPUs: 2)"
PIECES = (
    "; ",
    " : ",
    "gpufleet:",
    " ",
    "gpu-health:",
    "changing",
    "(GPUs: 8)",
    "\n",
    '"',
    "x" * 90,
)


@pytest.mark.parametrize(
    ("reason", "marks"),
    [
        ("", Marks()),
        ("gpufleet: changing firmware", Marks(module="gpufleet: changing firmware")),
        (f"{ROLL}; gpu-health: ecc a; missing", Marks("", ROLL, "gpu-health: ecc a; missing")),
        (f"{ROLL} : Not responding", Marks(roll=f"{ROLL} : Not responding")),
        (f"was; {ROLL}", Marks(other=f"was; {ROLL}")),
    ],
)
def test_whose_a_reason_is(reason, marks):
    assert (read_marks(reason), str(marks)) == (marks, reason)


def test_no_text_passes_for_anothers_mark():
    pick = random.Random(0)
    for _each in range(2000):
        text = as_mark("".join(pick.choices(PIECES, k=pick.randint(1, 8)))) or "x"
        marks = Marks(roll=ROLL, health="gpu-health: ecc").plus("module", text)
        assert read_marks(str(marks)) == marks
        assert marks.has("module", text)
        assert text.isprintable()
