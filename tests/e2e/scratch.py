"""Removes the files of tests that passed. A whole run would otherwise leave several gigabytes."""
import shutil

import pytest


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.when == "setup":
        item.scratch, item.has_failed = item.funcargs.get("tmp_path"), False
    item.has_failed |= report.failed
    if call.when == "teardown" and item.scratch and not item.has_failed:
        shutil.rmtree(item.scratch, ignore_errors=True)


@pytest.fixture(scope="session", autouse=True)
def shared_scratch(request, tmp_path_factory):
    yield
    if not request.session.testsfailed:
        for entry in tmp_path_factory.getbasetemp().iterdir():
            shutil.rmtree(entry, ignore_errors=True)
