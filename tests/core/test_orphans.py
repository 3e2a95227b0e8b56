"""Workers ignore SIGTERM, so they must notice by themselves that their parent has died."""

import subprocess
import sys

import psutil

PROGRAM = """if True:
    import multiprocessing, time
    from visionfeed.core.workers import Workers
    workers = Workers(bytes, 2, multiprocessing.get_context("fork"))
    results = workers.map([1 << 20] * 8)  # more than a pipe holds
    next(results)
    print(*(process.pid for process in workers.processes), flush=True)
    time.sleep(60)
"""


def test_workers_with_unsent_results_end_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, text=True) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()
    _, left = psutil.wait_procs(workers, timeout=20)
    running = [worker for worker in left if worker.status() != psutil.STATUS_ZOMBIE]
    for worker in running:
        worker.kill()
    assert len(workers) == 2
    assert not running
