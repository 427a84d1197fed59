import os
import shutil
import subprocess
import time
from types import SimpleNamespace

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.node import storage
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit.keys import Key
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit.receipts import Receipt

RECEIPT = Receipt("7", "solve", "/home/alice/run", "job", 2001, 0)
CLEANERS = {
    "systemd-tmpfiles": "echo 'e {} - - - 1ms' | systemd-tmpfiles --clean -",
    "find": "find {} -type f ! -newermt now -delete",
}


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "of 0.1.0 and used again"])
@pytest.mark.parametrize("cleaner", CLEANERS)
def test_key_outlasts_a_cleaner_of_old_files(tmp_path, monkeypatch, cleaner, is_old):
    if not shutil.which(cleaner):
        pytest.skip(f"there is no {cleaner}")
    monkeypatch.setattr(storage, "state_directory", lambda *below: str(tmp_path))
    monkeypatch.setattr(storage, "make_directory", lambda path: None)
    key = Key("slurm", SimpleNamespace(key="once", command=["solve"], processes=1, array=None))
    key.remember(RECEIPT)
    if is_old:
        os.chmod(key.path, 0o600)
        os.utime(key.path)
    with key.locked():
        assert key.recall() == RECEIPT
    time.sleep(0.05)
    subprocess.run(CLEANERS[cleaner].format(tmp_path), shell=True, check=True)
    assert list(map(str, tmp_path.iterdir())) == [key.path]
