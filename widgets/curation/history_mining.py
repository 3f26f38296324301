"""A button that mines past conversations on a background thread, and shows the progress."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ultron.application import capture
from ultron.application.brain import Brain
from ultron.capture.result import MiningResult
from ultron.capture.runner import count_uncaptured_transcripts
from ultron_widgets.background import BackgroundJob
from ultron_widgets.kit import Component, Content, Goto, Notice, Toast
from ultron_widgets.kit.component import EventContext, Props

_jobs: WeakKeyDictionary[Brain, BackgroundJob[MiningResult]] = WeakKeyDictionary()
"""The job of each brain until its result is reported, shared by all panels."""


class HistoryMining(Component):
    """With `opens_inbox`, navigates to the inbox once the job has found candidates."""

    view = "mining"

    def __init__(self, brain: Brain, *, opens_inbox: bool = False) -> None:
        super().__init__()
        self._brain, self._opens_inbox = brain, opens_inbox

    def props(self) -> Props:
        job = _jobs.get(self._brain)
        return {"progress": job.progress if job else None}

    def handle(self, event: str, value: Any, surface: EventContext) -> None:
        job = _jobs.get(self._brain)
        if job is None and event == "start":
            _jobs[self._brain] = BackgroundJob(
                "Reading conversations", partial(capture.mine_history, self._brain)
            )
        elif job is None:  # another panel reported the result
            surface.apply(None)
        elif not job.is_alive():
            del _jobs[self._brain]
            result = job.result or MiningResult(problems=[job.error])
            surface.apply(_build_toast(result))
            if result.found and self._opens_inbox:
                surface.apply(Goto("inbox"))


def _build_toast(result: MiningResult) -> Toast:
    count = len(result.found)
    text = f"Found {count:,} new candidate{'s' * (count != 1)} in past conversations."
    return Toast(" ".join([text, *result.problems[:3]]), "warn" if result.problems else "good")


def render_history_offer(brain: Brain) -> Content:
    """Offer the first mining run, if there are transcripts and nothing has been captured."""
    control = HistoryMining(brain, opens_inbox=True)
    if brain in _jobs:
        return Notice("Finding lessons in past conversations.", control)
    if not (count := count_uncaptured_transcripts(brain)):
        return None
    return Notice(f"Past conversations on this machine: {count:,}. They may hold lessons.", control)
