"""Run the example in each public name's docstring. A script, because the examples need MPI."""

import doctest
import sys

from tests.support.public import public_names

runner = doctest.DocTestRunner()
for name, public in public_names().items():
    is_plain_record = isinstance(public, type) and issubclass(public, tuple)
    assert is_plain_record or ">>>" in public.__doc__, f"{name} has no example"
    for example in doctest.DocTestFinder().find(public):
        runner.run(example)
sys.exit(runner.failures)
