"""Having a language model reword candidates and distil conversations, from Python."""

from ultron.application.brain import Brain
from ultron.capture.distillation.zone import DistillationResult, ZoneDistiller
from ultron.kernel.context import ProjectRef


def distill(
    brain: Brain,
    project: ProjectRef = None,
    *,
    candidates: int = 20,
    conversations: int = 5,
    again: bool = False,
) -> DistillationResult:
    """Send the best `candidates` and the latest `conversations` to the zone `distill.zone`."""
    target = brain.projects.require(project or ".")
    distiller = ZoneDistiller(brain, brain.engine, brain.history, target, again=again)
    return distiller.run(candidates, conversations)
