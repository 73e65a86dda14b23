"""Signals, forks and jax's plug-ins affect a whole process, so each scenario has its own."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


def run(scenario):
    """The status, stdout and stderr of a scenario, which runs in a session of its own."""
    command = [sys.executable, "-W", "error", Path(__file__).parent / "scenarios.py", scenario]
    flags = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, env=os.environ | flags, start_new_session=True, **streams
    ) as child:
        try:
            output, errors = child.communicate(timeout=120)
        except BaseException:
            os.killpg(child.pid, signal.SIGKILL)  # with any process that it forked
            raise
    return child.returncode, output, errors


@pytest.mark.parametrize(
    "scenario",
    [
        "interrupt_a_small_loop",
        "interrupt_each_wait",
        "interrupt_a_full_queue",
        "interrupt_a_full_queue_on_a_mesh",
        "interrupt_a_compilation",
        "fork_after_xla",
        "fork_before_xla",
        "fork_while_a_backend_loads",
        "use_a_plugin",
        "factorize_several_stacks_at_once",
        "use_a_plugin_by_default",
    ],
)
def test_ends_quietly(scenario):
    assert run(scenario) == (0, "", "")


def test_abandoned_work_costs_neither_the_exit_status_nor_output():
    assert run("exit_with_a_loop_running") == (7, "from C\n", "from Python")
