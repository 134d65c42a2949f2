"""Before any work: what is up to date, whose design fails, and what the rest will cost."""

import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fechner.engine.rehearsal import Rehearsal, rehearsing
from fechner.errors import InputError
from fechner.io.folders import check_destination
from fechner.study.order import Order
from fechner.study.plan import Job, Plan

_REPORT_SECONDS = 3
_LIBRARY_BYTES = 3e8

MakeOrder = Callable[[Job, dict[Job, Any]], Order]


@dataclass(frozen=True)
class Forecast:
    """The seconds and peak bytes of one of a step's jobs."""

    seconds: float
    memory: float


def describe_failure(error: Exception) -> str:
    """A failure in words. Anything but bad input also gives its kind."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def settle(job: Job, order: Order) -> None:
    """Mark a waiting job as failed if a result that it needs failed, or else as up to date."""
    if failed := next((need for need in job.needs if need.state == "failed"), None):
        job.state, job.message = "failed", failed.message
    elif all(each.state != "waiting" for each in job.sources) and (finding := order.finding()):
        job.state, job.message = "up to date", finding


def check_designs(
    plan: Plan, make_order: MakeOrder, resources: dict[str, Any], *, forecast: bool
) -> dict[str, Forecast]:
    """Settle every job, and rehearse those whose inputs exist or have a stand-in.

    A step that fails for every subject is a mistake in the study file, and stops the study.
    """
    jobs = [job for step in plan.values() for job in step.values()]
    forecasts: dict[str, Forecast] = {}
    stand_ins: dict[Job, Any] = {}

    def visit(job: Job) -> None:
        settle(job, make_order(job, {}))
        if job.state != "waiting":
            return
        check_destination(job.folder, job.analysis)
        if any(each.state == "waiting" and each not in stand_ins for each in job.sources):
            return
        order = make_order(job, stand_ins)
        try:
            if (stand_in := _rehearse(order, resources, timed=False).stand_in) is not None:
                stand_ins[job] = stand_in
            if forecast and job.step not in forecasts:
                forecasts[job.step] = _forecast(order, resources)
        except Exception as error:
            job.state, job.message = "failed", describe_failure(error)

    # Subject by subject, so that only one's stand-ins are in memory.
    early = [job for job in jobs if job.subject is None and not job.gathers and not job.needs]
    late = [job for job in jobs if job.subject is None and job not in early]
    subjects = dict.fromkeys(job.subject for job in jobs if job.subject is not None)
    for some in [
        early,
        *([s[name] for s in plan.values() if name in s] for name in subjects),
        late,
    ]:
        stand_ins.clear()
        for job in some:
            visit(job)
    for name, step in plan.items():
        first, *others = step.values()
        if all(job.state == "failed" for job in (first, *others)):
            everyone = " It fails for every subject." * bool(others)
            raise InputError(f"[steps.{name}]: {first.message}{everyone} Nothing was computed.")
    return forecasts


def _rehearse(order: Order, resources: dict[str, Any], *, timed: bool) -> Rehearsal:
    with rehearsing(timed=timed) as rehearsal:
        order.analyse(**resources | {"progress": False, "scheduler": None})
    return rehearsal


def _forecast(order: Order, resources: dict[str, Any]) -> Forecast:
    tracemalloc.start()
    try:
        _rehearse(order, resources, timed=False)
        data = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    timed = _rehearse(order, resources, timed=True)
    return Forecast(timed.seconds + _REPORT_SECONDS, _LIBRARY_BYTES + data + timed.memory)
