"""Prints the seconds that HolisticTraceAnalysis takes to load a trace, break it down
and find the critical path of all of it. Importing it is not counted."""

import logging
import sys
import time
from pathlib import Path

from hta.trace_analysis import TraceAnalysis


def seconds_to_analyse(trace: Path) -> float:
    started = time.perf_counter()
    analysis = TraceAnalysis(
        trace_files={0: str(trace)},
        trace_dir=str(trace.parent),
        include_last_profiler_step=True,
    )
    analysis.get_temporal_breakdown(visualize=False)
    _, succeeded = analysis.critical_path_analysis(
        rank=0, annotation="", instance_id=None
    )
    if not succeeded:
        raise RuntimeError("it found no critical path")
    return time.perf_counter() - started


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(seconds_to_analyse(Path(sys.argv[1])))
