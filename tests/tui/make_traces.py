"""Records the traces that the snapshots are drawn from: `python -m tests.tui.make_traces`.

They are kept so that a change in the runtime does not move the snapshots. Their files have no folder, so
they also stand for a trace from another machine. The first release wrote them, so its `fuse` verdicts are
tested on them too: recording them again would lose that.
"""

import subprocess
from pathlib import Path

from hybridviz.session.launch import Script
from hybridviz.session.settings import Settings

HERE = Path(__file__).parent

if __name__ == "__main__":
    for name in ("conflict", "deferred"):
        trace = HERE / "traces" / f"{name}.jsonl"
        Script([str(HERE / "scripts" / f"{name}.py")], Settings(trace=trace)).run(stdout=subprocess.DEVNULL)
        text = trace.read_text().replace(f"{HERE / 'scripts'}/", "")
        trace.write_text(text.replace(f"{HERE.parent.parent}/", ""))
