"""The number of threads, and the pool as a whole process sees it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphbuilder as gb
from graphbuilder_xla.native import threads
from helpers import assert_close, assert_same, build, normal
from with_kernels import Watched, needs_kernels

X, W = normal(200, 300), normal(300, 400)


@pytest.mark.parametrize(
    "groups, files, expected",
    [
        ("0::/\n", {"cpu.max": "max 100000\n"}, []),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, [2]),
        ("0::/a/b:c\n", {"a/b:c/cpu.max": "800000 100000", "a/cpu.max": "50000 100000"}, [8, 0]),
        (
            "3:memory:/x\n2:cpu,cpuacct:/docker/1f\n",
            {"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"},
            [3],
        ),
        ("2:cpu:/\n", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_quotas_are_read_from_both_versions_of_control_groups(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(threads.quotas(tmp_path)) == expected


def test_the_user_outranks_the_quota_and_the_affinity(monkeypatch):
    monkeypatch.delenv("GRAPHBUILDER_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    for quotas, expected in [([], 6), ([9, 4], 4), ([0], 1)]:
        monkeypatch.setattr(threads, "quotas", lambda _, quotas=quotas: quotas)
        assert threads.thread_count(None) == expected
    monkeypatch.setenv("GRAPHBUILDER_THREADS", "12")
    assert (threads.thread_count(None), threads.thread_count(3)) == (12, 3)
    monkeypatch.setenv("GRAPHBUILDER_THREADS", "all")
    with pytest.raises(gb.ArgumentError, match=r"GRAPHBUILDER_THREADS .* not 'all'"):
        threads.thread_count(None)


@needs_kernels
def test_results_are_the_same_on_any_number_of_threads():
    def layers(x, w):
        y = gb.nn.layer_norm(x @ w).reshape(4, 1000, 20)
        return gb.nn.attention(y[:, :1], y, y), gb.nn.attention(y[:, :300], y, y, causal=True)

    computation = build(layers, X, W)
    alone, *others = (Watched(threads=n).compile(computation)(X, W) for n in (1, 2, 7, 40))
    for results in others:
        for y, expected in zip(results, alone, strict=True):
            assert_same(y, expected)


@needs_kernels
def test_several_callers_at_once():
    product = Watched(threads=4).compile(build(gb.matmul, X, W))

    def call(factor):
        assert_close(product(X * factor, W).to_numpy() / factor, X.astype(float) @ W, 1e-4)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(call, range(1, 100)))


@needs_kernels
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_sleep_when_idle_and_let_a_forked_child_end():
    program = """if True:
        import os, pathlib, time, warnings, numpy as np, graphbuilder as gb
        x = np.ones((500, 500), np.float32)
        y = gb.jit(gb.matmul, "xla")(x, x).block_until_ready()
        for _ in range(200):  # on a busy machine, a worker may not even have named itself yet
            time.sleep(0.05)
            stats = [x.read_text().split() for x in pathlib.Path("/proc/self/task").glob("*/stat")]
            states = [stat[2] for stat in stats if stat[1] == "(graphbuilder)"]
            if len(states) >= 3 and "R" not in states:
                break
        warnings.simplefilter("ignore")
        if not os.fork():
            raise SystemExit(int(y.to_numpy()[0, 0] != 500))
        print(*states, os.wait()[1])
    """
    environment = os.environ | {"GRAPHBUILDER_THREADS": "4"}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, timeout=100)
    assert output == b"S S S 0\n"
