"""What a user's process goes through. `python scenarios.py NAME` runs one."""

import ctypes
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import contextmanager

import numpy as np

import graphbuilder as gb
from graphbuilder.extend import Backend, register_backend

#: XLA runs a program on the calling thread if its arrays are small, and queues it otherwise.
SMALL, LARGE = np.zeros(1, np.float32), np.zeros(5000, np.float32)


def compiled(function, array, backend="xla", **options):
    builder = gb.Builder()
    x = builder.parameter("x", gb.Shape(array.dtype, array.shape))
    return gb.get_backend(backend).compile(builder.build(function(x)), **options)


def add_one(x):
    return x + 1


def endless(x):
    return gb.while_loop(lambda x: x.max() < 1, lambda x: x * x, x)


def fails(error, function, *arguments):
    """The message of the error that a call must raise."""
    try:
        function(*arguments)
    except error as raised:
        return str(raised)
    raise AssertionError(f"{function} raised no {error.__name__}")


@contextmanager
def ended_by_ctrl_c():
    """Presses Ctrl-C once the main thread has stayed in one place for a while."""

    def press():
        places = []
        while len(places) < 6 or len(set(places[-6:])) > 1:
            time.sleep(0.03)
            frame = sys._current_frames()[threading.main_thread().ident]
            places.append((frame, frame.f_lineno))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    try:
        yield
    except KeyboardInterrupt:
        return
    raise AssertionError("nothing was left to interrupt")


def interrupt_a_small_loop():
    loop, donating = compiled(endless, SMALL), compiled(add_one, SMALL, donate="x")
    x = gb.get_backend("xla").buffer_from_host(SMALL)
    with ended_by_ctrl_c():
        loop(x)
    assert loop(SMALL + 2).to_numpy().tolist() == [2]
    assert donating(SMALL).to_numpy().tolist() == [1]
    with ended_by_ctrl_c():  # the loop still reads it
        donating(x).block_until_ready()


def interrupt_each_wait():
    loop, add = compiled(endless, LARGE), compiled(add_one, LARGE)
    result = loop(LARGE)
    for wait in gb.Buffer.to_numpy, gb.Buffer.block_until_ready, np.asarray, np.from_dlpack:
        with ended_by_ctrl_c():
            wait(result)
    assert add(np.ones_like(LARGE)).to_numpy().sum() == 2 * LARGE.size
    with ended_by_ctrl_c():
        while True:
            result = add(result)
    big = np.arange(2**20)
    assert (gb.get_backend("xla").buffer_from_host(big).to_numpy() == big).all()


def interrupt_a_full_queue(**options):
    loop, add = compiled(endless, LARGE, **options), compiled(add_one, LARGE, **options)
    for _ in range(100):
        last = add(LARGE)
    assert last.to_numpy().sum() == LARGE.size
    loop(LARGE)
    with ended_by_ctrl_c():
        while True:
            add(LARGE)


def interrupt_a_full_queue_on_a_mesh():
    interrupt_a_full_queue(shardings={"x": gb.Sharding(gb.Mesh({"rows": 2}), "rows")})


def interrupt_a_compilation():
    """The compiler goes on for ever, and keeps returning to Python while that shuts down."""
    backend = gb.get_backend("xla")
    client = backend._client

    class Tireless:
        def compile_and_load(self, *arguments):
            while True:
                client.compile_and_load(*arguments)

    backend._client = Tireless()
    with ended_by_ctrl_c():
        compiled(add_one, SMALL)
    backend._client = client
    assert compiled(add_one, SMALL)(SMALL).to_numpy().tolist() == [1]


def exit_with_a_loop_running():
    """The test expects this status, and what was printed."""
    loop = compiled(endless, SMALL)
    with ended_by_ctrl_c():
        loop(SMALL)
    ctypes.CDLL(None).puts(b"from C")
    print("from Python", file=sys.stderr, end="")
    sys.exit(7)


def in_a_child(function):
    """Runs a function in a forked child, which then exits as a script does."""
    with warnings.catch_warnings(action="ignore"):  # jax and Python both warn of threads
        child = os.fork()
    if not child:
        signal.alarm(60)
        function()
        sys.exit()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def computes(backend):
    add = compiled(add_one, LARGE, backend, donate="x")
    assert add(gb.get_backend(backend).buffer_from_host(LARGE)).to_numpy().sum() == LARGE.size


def asks_for_spawn(function, *arguments):
    assert '"spawn"' in fails(gb.BackendError, function, *arguments)


def fork_after_xla():
    backend, halves = gb.get_backend("xla"), gb.Sharding(gb.Mesh({"rows": 2}), "rows")
    small, large = compiled(add_one, SMALL), compiled(add_one, LARGE)
    x, ready = backend.buffer_from_host(SMALL), large(LARGE).block_until_ready()
    copies = backend.buffer_from_host(LARGE + 3, gb.Sharding(halves.mesh))
    split = backend.buffer_from_host(LARGE + 2, halves)
    pending = compiled(endless, LARGE)(LARGE)

    def child():
        assert ready.to_numpy().sum() == LARGE.size and split.to_numpy().sum() == 2 * LARGE.size
        assert copies.to_numpy().sum() == 3 * LARGE.size
        for wait in gb.Buffer.to_numpy, gb.Buffer.block_until_ready, np.asarray:
            asks_for_spawn(wait, pending)
        asks_for_spawn(small, x)
        asks_for_spawn(large, ready)
        asks_for_spawn(compiled, add_one, SMALL)
        asks_for_spawn(backend.buffer_from_host, LARGE)
        asks_for_spawn(type(backend))
        computes("simple")

    in_a_child(child)
    assert ready.to_numpy().sum() == LARGE.size


def fork_before_xla():
    """First with jax only imported, then with its threads started, but not by this library."""
    import jax

    def jax_first():
        jax.devices()
        computes("xla")

    in_a_child(lambda: computes("xla"))
    in_a_child(jax_first)
    jax.devices()
    if sys.platform == "linux":
        in_a_child(lambda: asks_for_spawn(gb.get_backend, "xla"))
    computes("xla")


def fork_while_a_backend_loads():
    loading, forked = threading.Event(), threading.Event()

    class Slow(Backend):
        name, ops, prepare = "slow", {}, None

        def __init__(self):
            loading.set()
            forked.wait(100)
            super().__init__()

    register_backend("slow", Slow)
    threading.Thread(target=gb.get_backend, args=["slow"]).start()
    loading.wait()
    in_a_child(lambda: computes("simple"))
    in_a_child(lambda: asks_for_spawn(gb.get_backend, "slow"))
    forked.set()
    assert gb.get_backend("slow").name == "slow"


def use_a_plugin(priority=-1):
    """Another CPU client stands for a plug-in whose platform calls itself cpu."""
    import jax.extend.backend
    from jaxlib import xla_client

    jax.config.update("jax_platforms", None)
    client = xla_client.make_cpu_client(num_devices=3)
    jax.extend.backend.register_backend_factory("toy", lambda: client, priority=priority)
    default, plugin, cpu = map(gb.get_backend, ["xla", "xla:toy", "xla:cpu"])
    assert plugin is not cpu and (default is plugin) == (priority > 0)
    assert [device.native for device in plugin.devices] == client.devices()
    assert [device.native for device in cpu.devices] == jax.devices("cpu")
    assert gb.get_backend(plugin.name) is plugin and cpu.name == "xla"

    before = len(client.live_executables())
    add = compiled(add_one, LARGE, plugin)
    assert len(client.live_executables()) == before + 1
    assert add(LARGE).to_numpy().sum() == LARGE.size
    message = fails(gb.InvalidBufferError, add, cpu.buffer_from_host(LARGE))
    assert "on xla:cpu:0 and the executable on xla:toy:cpu:0" in message
    for backend in cpu, plugin:
        halves = {"x": gb.Sharding(gb.Mesh({"rows": 2}), "rows")}
        result = compiled(add_one, LARGE, backend, shardings=halves)(LARGE)
        assert [shard.device for shard in result.shards()] == list(backend.devices[:2])


def use_a_plugin_by_default():
    use_a_plugin(priority=1000)


def factorize_several_stacks_at_once():
    def all_kinds(a):
        la, definite = gb.linalg, a @ a.conj().mT
        return la.inv(a), la.svdvals(a), la.qr(a), la.eigvalsh(a), la.cholesky(definite)

    several = gb.jit(lambda a: [all_kinds(a + i) for i in range(3)], "xla")
    for count, size in (3001, 3), (61, 12):
        stack = np.random.default_rng(0).normal(size=(count, size, size, 2)) @ [1, 1j]
        for _ in range(10):
            inverses, values, *_ = several(stack)[0]
            assert np.allclose(inverses, np.linalg.inv(stack))
            assert np.allclose(values, np.linalg.svdvals(stack))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    signal.alarm(150)  # even if the test that started this is gone
    globals()[sys.argv[1]]()
