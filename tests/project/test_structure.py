"""The source stays easy to find one's way in."""

import re
from collections import Counter

from tests.support.launching import ROOT

MODULES = [path for glob in ("*.py", "*.pyx") for path in (ROOT / "src").rglob(glob)]
MOST_MODULES_IN_A_FOLDER = 22


def test_a_class_name_means_one_thing():
    definition = re.compile(r"^(?:cdef )?class (\w+)", re.MULTILINE)
    names = Counter(name for path in MODULES for name in definition.findall(path.read_text()))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_no_folder_is_crowded():
    ((folder, count),) = Counter(path.parent for path in MODULES).most_common(1)
    assert count <= MOST_MODULES_IN_A_FOLDER, folder
