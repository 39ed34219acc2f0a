"""A program that was written against a release keeps working in every later one."""

import re

from interface import interface, promised


def test_nothing_that_was_promised_has_changed_or_gone():
    present = interface()
    # A function that has gained such keywords still takes every call that it took before.
    gained = r"((, \*)?, out=None|, gram=None, gram_rows=0)\)$"
    present |= {re.sub(gained, ")", line) for line in present}
    assert sorted(promised() - present) == []


def test_what_is_new_has_been_added_to_the_list():
    assert sorted(interface() - promised()) == [], "run tests/release/interface.py"


def test_the_library_exports_the_listed_functions_and_no_others(run, build):
    exported = run(
        "nm", "--dynamic", "--defined-only", "--format=just-symbols", build / "libwick.so"
    )
    functions = [line for line in promised() if line.startswith("function ")]
    assert set(exported.split()) == {re.search(r"(\w+)\(", line)[1] for line in functions}
