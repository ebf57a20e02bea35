"""Past each stated limit there is a refusal that names it, and it takes little memory."""

import resource

import pytest

from oversized import CASES
from support import SANITIZER, assay


def within_two_gigabytes():
    if not SANITIZER:  # They reserve terabytes of addresses.
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused(name):
    case = CASES[name]
    case.write()
    done = assay(*case.call.split(), "--threads", 2, status=None, preexec_fn=within_two_gigabytes)
    assert done.returncode in (2, 3), done.stdout + done.stderr
    assert case.words in done.stdout + done.stderr
