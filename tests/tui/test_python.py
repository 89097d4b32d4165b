"""Breakpoints on lines, their conditions, and the Python prompt, with a real script and no screen."""

import contextlib
import textwrap
import time

import psutil
import pytest
from textual.events import Paste

from hybridviz.errors import InputError
from hybridviz.session.settings import Settings
from hybridviz.tui.state.debugger import Debugger
from tests.tui.driving import PATIENCE, debugging, journey

MAIN = """\
limit = 3
import mxnet as mx
from tools import scaled


class Net(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, x):
        doubled = x * 2
        return doubled + 1


def run(net):
    total = 0
    for turn in range(limit):
        # A comment.
        with mx.autograd.pause():
            out = net(mx.nd.ones(2) * turn)
        sizes = [len(out) for _ in range(4)]
        total = max(
            total + scaled(turn),
            sizes[0] - 9,
        )
    print("total", total)


net = Net()
net.hybridize()
run(net)
print("draw", mx.nd.random.uniform().asscalar())
"""
TOOLS = """\
def scaled(number):
    \"""Ten times.\"""
    return 10 * number
"""


class Session:
    def __init__(self, debugger):
        self.debugger = debugger

    def wait(self):
        debugger, deadline = self.debugger, time.monotonic() + PATIENCE
        while True:
            debugger.tick(0.05)
            if not (debugger.is_busy or debugger.is_stepping or debugger.live.is_asked):
                return debugger.live.pause
            assert time.monotonic() < deadline
            time.sleep(0.005)

    def go_on(self):
        self.debugger.live.resume()
        return self.wait()

    @property
    def place(self):
        return str(self.debugger.index.log.site(self.debugger.live.pause.site))

    @property
    def printed(self):
        return self.debugger.live.output.lines

    def reply(self, *lines):
        for line in lines:
            self.debugger.console.run(line)
            self.wait()
        return self.debugger.console.entries[-1].reply

    def text(self, line):
        return self.reply(line)["shown"]["text"]

    def stops(self, expression):
        """Its value at each pause, to the end."""
        values = []
        while self.debugger.live.pause.can_go_on:
            values.append(self.text(expression))
            self.go_on()
        return values


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def started(*breakpoints, main=MAIN):
            (tmp_path / "main.py").write_text(textwrap.dedent(main))
            (tmp_path / "tools.py").write_text(TOOLS)
            session = Session(Debugger(str(tmp_path / "main.py"), Settings(), breakpoints))
            stack.callback(session.debugger.close)
            session.wait()
            return session

        yield started


@pytest.mark.parametrize(
    ("where", "place", "expression", "values"),
    [
        ("1", "main.py:1", "'limit' in dir()", ["False"]),  # before MXNet is imported
        ("15", "main.py:16", "turn", ["0", "1", "2"]),  # a comment, then a `with` that is also left
        ("17", "main.py:17", "turn", ["0", "1", "2"]),
        ("18", "main.py:18", "turn", ["0", "1", "2"]),  # a comprehension
        ("21", "main.py:19", "total", ["0", "0", "10"]),  # a statement of several lines
        ("tools.py:1", "tools.py:3", "number", ["0", "1", "2"]),  # a function in a file that runs no op
        ("18 if out > 4", "main.py:18", "turn", ["2"]),
        ("17 if out.sum() == 2", "main.py:17", "turn", ["1"]),  # `out` has no value at first
        ("18 count 2", "main.py:18", "turn", ["1", "2"]),
        ("tools.py:3 if turn > 0 count 2", "tools.py:3", "number", ["2"]),  # a caller's variable
        ("9 if output > 2", "main.py:9", "turn", ["1", "2"]),  # a line of a cached graph
        ("Net count 3", "main.py:8", "turn", ["2"]),
    ],
)
def test_a_breakpoint_stops_once_at_each_arrival(start, where, place, expression, values):
    session = start(where)
    assert session.place == place
    assert session.stops(expression) == values
    assert "total 30" in session.printed


def test_a_condition_that_raises_stops_and_says_so(start):
    session = start("18 if trun == 1")
    assert "NameError" in session.debugger.live.pause.trouble and session.text("turn") == "0"


@pytest.mark.parametrize(
    ("where", "complaint"),
    [("99", "no line 99"), ("18 if turn =", "not a Python expression"), ("step 0", "counting from 1")],
)
def test_a_breakpoint_that_cannot_stop_is_refused(start, where, complaint):
    with pytest.raises(InputError, match=complaint):
        start(where)


def test_a_breakpoint_can_be_set_and_cleared_in_a_function_that_is_running(start):
    session = start(main=MAIN.replace("    total = 0", "    total = 0; breakpoint()"))
    debugger = session.debugger
    assert (session.place, debugger.live.pause.label) == ("main.py:13", "breakpoint()")
    debugger.set_breakpoints([debugger.parse_breakpoint("18")])
    session.go_on()
    assert session.place == "main.py:18"
    debugger.set_breakpoints([])
    assert session.go_on().reason == "end"


def test_pdbs_breakpoint_stops_in_this_debugger(start, tmp_path):
    (tmp_path / "cmd.py").write_text("mine = 7")
    session = start(main="import cmd\nimport pdb; pdb.set_trace()\n")
    assert session.place == "main.py:2" and session.text("cmd.mine") == "7"


def test_stepping_by_lines(start):
    session, places = start("18"), []
    session.debugger.set_breakpoints([])
    for motion in ("over", "event", "event", "out"):
        session.debugger.move(motion, 1)
        session.wait()
        places.append(session.place)
    assert places == ["main.py:19", "main.py:20", "tools.py:3", "main.py:21"]


def test_the_prompt_sees_each_frame_and_can_change_its_variables(start):
    session = start("tools.py:3 if number == 1")
    console, log = session.debugger.console, session.debugger.index.log
    assert [log.site(each).function for each in console.pause.stack] == ["scaled", "run", "<module>"]
    assert console.variables == [["number", {"text": "1"}]]
    assert session.reply("number = 100")["assigned"] == ["number"]
    session.debugger.choose_frame(1)
    assert session.text("[turn + each for each in sizes]") == "[3, 3, 3, 3]"
    shown = session.reply("out * mx.nd.array([1, -2])")["shown"]
    assert (shown["shape"], shown["dtype"], shown["device"]) == ([2], "float32", "cpu(0)")
    assert (shown["min"], shown["max"], shown["mean"], sum(shown["histogram"])) == (-6, 3, -1.5, 2)
    assert session.reply("def twice(n):", "    return 2 * n", "", "mine = twice(4)")["assigned"] == []
    session.go_on()
    assert "total 1020" in session.printed and session.text("mine") == "8"


def test_nothing_typed_harms_the_script(start):
    plain = start(main="import mxnet as mx; mx.random.seed(1)\n" + MAIN)
    session = start("10", main="import mxnet as mx; mx.random.seed(1)\n" + MAIN)
    session.debugger.set_breakpoints([])
    harms = ["1/0", "x.asnumpy()", "doubled.reshape(7) + x", "exit()", "raise KeyboardInterrupt", "def f(:"]
    for line in [*harms, "x + 5", "self(mx.nd.ones(3))"]:  # It is paused in the middle of a trace.
        reply = session.reply(line)
        assert "failure" in reply or line not in harms[:2] + harms[3:]
    session.debugger.console.run("while True: pass")
    session.wait()
    session.debugger.console.run("")
    time.sleep(0.5)
    session.debugger.console.interrupt()
    session.wait()
    assert "KeyboardInterrupt" in session.debugger.console.entries[-1].reply["failure"]
    session.go_on()
    assert session.printed == plain.printed
    assert [each.code for each in session.debugger.findings] == [
        each.code for each in plain.debugger.findings
    ]


def test_the_prompt_works_where_the_script_has_failed(start):
    session = start(main=MAIN.replace("scaled(turn)", "scaled(None if turn else turn)"))
    assert session.debugger.live.pause.reason == "error" and session.text("repr(number)") == "'None'"
    session.debugger.choose_frame(1)
    assert session.text("turn") == "1"


@journey
async def test_typing_with_completion_and_history(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "tools.py").write_text(TOOLS)
    async with debugging(tmp_path / "main.py", (80, 24), ["18 if turn == 2"]) as user:
        await user.until("Paused at main.py:18")
        await user.press(*"!out.asnu", "tab")
        await user.until(">>> out.asnumpy")
        await user.type("()")
        await user.until("(2,) float32 numpy  mean 5")
        await user.press("up")
        await user.type(".tolist(), '[bold]x[/]'")
        await user.until("([5.0, 5.0], '[bold]x[/]')")
        await user.press(*"t", "tab")
        await user.until("total", lambda user: user.caption)
        await user.press("escape", "u")
        assert "main.py:28 in <module>" in user.pane("python") and ">28" in user.pane("source")


THREADED = """\
import signal, threading
import mxnet as mx


def work():
    ones = mx.nd.ones(2)
    breakpoint()
    twos = ones + 1


signal.signal(signal.SIGINT, lambda *_: print("the script's handler"))
thread = threading.Thread(target=work)
thread.start()
thread.join()
first = 1
print("done")
"""


@pytest.mark.parametrize("main", [THREADED, THREADED.replace("thread.start()\nthread.join()", "work()\n")])
def test_interrupting_the_prompt_never_reaches_the_script(start, main, tmp_path):
    session, begun = start(main=main), tmp_path / "begun"
    session.debugger.console.run(f"open({str(begun)!r}, 'w').close(); any(iter(lambda: 0, 1))")
    deadline = time.monotonic() + PATIENCE
    while not begun.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    session.debugger.console.interrupt()
    session.wait()
    assert "KeyboardInterrupt" in session.debugger.console.entries[-1].reply["failure"]
    assert session.go_on().reason == "end" and session.printed == ["done"]


def test_stepping_off_the_end_of_a_thread_stops_in_the_main_one(start):
    session = start(main=THREADED.replace("thread.start()\nthread.join()", "thread.start(); thread.join()\n"))
    places = []
    for _ in range(2):
        session.debugger.move("over", 1)
        session.wait()
        places.append(session.place)
    assert places == ["main.py:8", "main.py:15"]


def test_a_breakpoint_set_while_a_thread_is_paused_stops_the_main_one(start):
    session = start(main=THREADED)
    session.debugger.set_breakpoints([session.debugger.parse_breakpoint("16")])
    session.go_on()
    assert session.place == "main.py:16"


def test_a_script_that_dies_at_the_prompt_is_reported(start):
    session = start("18")
    assert session.reply("import os; os._exit(3)") == {"error": "the script has ended"}
    assert session.debugger.live.status == 3


def test_what_is_typed_at_the_prompt(start):
    session = start("18")
    console = session.debugger.console
    for line in ["def now():", "    return turn * scale", "", "scale = 5"]:  # sooner than any answer
        console.run(line)
    session.wait()
    session.go_on()
    assert session.text("now()") == "5" and session.text("p turn + 1") == "2"
    assert "as in pdb" in session.reply("c")["failure"]
    assert "NameError" in session.reply("del scale", "scale")["failure"]
    assert "the script's" in session.reply("del turn")["failure"]
    assert session.reply("mx.nd.array([2**24 + 1], dtype='int64')")["shown"]["min"] == 2**24 + 1
    assert session.reply("print(*range(10**5))")["printed"].endswith(" 99999\n")
    session.reply("table = {'alpha': out, 'beta': 1}")
    offers = []
    for text in ["len(out[0:1, ].asnu", "table['al", "table['alpha'].dty", "sizes[tur", "net(out).tur"]:
        console.complete(text, lambda *offer: offers.append(offer))
    session.wait()
    assert offers == [(4, ["asnumpy"]), (2, ["alpha']"]), (3, ["dtype"]), (3, ["turn"]), (0, [])]


PLUGGED_IN = """\
import mxnet as mx


class Twice(mx.autograd.Function):
    def forward(self, x):
        return x * 2

    def backward(self, grad):
        return grad * 2


class Descent(mx.optimizer.SGD):
    def create_state(self, index, weight):
        return None


def rate(update):
    return 0.1


net = mx.gluon.nn.Dense(1)
net.initialize()
for optimizer in Descent(), mx.optimizer.SGD(lr_scheduler=rate):
    trainer = mx.gluon.Trainer(net.collect_params("dense0_bias"), optimizer)
    with mx.autograd.record():
        loss = Twice()(net(mx.nd.ones((1, 2))))
    loss.backward()
    trainer.step(1)
"""


def test_breakpoints_stop_in_code_that_the_runtime_calls(start):
    session, places = start("9", "14", "18", "1 if False", main=PLUGGED_IN), set()
    while session.debugger.live.pause.can_go_on:
        places.add(session.place)
        session.go_on()
    assert places == {"main.py:9", "main.py:14", "main.py:18"}
    assert session.debugger.live.pause.missed == ["main.py:1 if False"]


def test_a_worker_says_that_it_passed_a_breakpoint(start):
    main = """\
        import mxnet as mx
        def load(sample):
            breakpoint()
            return sample
        data = mx.gluon.data.SimpleDataset([1.0, 2.0]).transform(load)
        print(len(list(mx.gluon.data.DataLoader(data, 1, num_workers=1))))
        """
    *notes, count = start("4", main=main).printed
    assert count == "2" and len(notes) == 2
    assert all(f"passed the breakpoint at main.py:{n}" in note for n, note in zip((3, 4), notes))


def test_one_nan_stops_once(start):
    main = """\
        import mxnet as mx
        (weight := mx.nd.ones(2)).attach_grad()
        for turn in range(3):
            with mx.autograd.record():
                loss = (weight * 1e15**turn) ** 2
            loss.backward()
            weight -= 0 * weight.grad
        """
    assert start("nan", main=main).stops("turn") == ["2"]


def test_a_function_of_an_installed_package_is_stopped_in_its_body(start):
    line = psutil.cpu_count.__code__.co_firstlineno
    session = start(f"psutil/__init__.py:{line}", main="import mxnet, psutil\npsutil.cpu_count(False)\n")
    assert session.text("logical") == "False"


def test_a_step_after_an_interrupt_goes_to_the_next_line(start):
    session = start("3", main="import time, mxnet\nwhile True:\n    time.sleep(0.01)\n")
    session.debugger.set_breakpoints([])
    session.debugger.live.resume()
    time.sleep(0.1)
    session.debugger.interrupt()
    assert session.wait().reason == "interrupt"
    session.debugger.move("over", 1)
    assert session.wait().is_at_line


def test_a_script_is_run_as_far_as_an_epoch(start):
    main = """\
        import mxnet as mx
        (weight := mx.nd.ones(2)).attach_grad()
        for epoch in range(4):
            for batch in range(5):
                with mx.autograd.record():
                    loss = weight**2
                loss.backward()
                weight -= 0.1 * weight.grad
        """
    session = start("step 2", main=main)
    session.debugger.go_to_epoch(3)
    assert session.wait().step == 11 and session.text("epoch, batch") == "(2, 0)"


@journey
async def test_a_paste_of_several_lines_runs_as_one(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "tools.py").write_text(TOOLS)
    async with debugging(tmp_path / "main.py", (80, 24), ["18 if turn == 2", "Nothing"]) as user:
        await user.until("Paused at main.py:18")
        await user.press("!")
        user.app.post_message(Paste("  def f(a):\n    b = a + 1\n\n    return b\n  f(turn) * 1111\n"))
        await user.until("...   f(turn) * 1111")
        await user.press("enter")
        await user.until("3333")
        await user.press("escape")
        await user.type(":break tols.py:3")
        await user.until("nothing has that name yet")
        await user.press("c")
        await user.until("never stopped at block Nothing")
