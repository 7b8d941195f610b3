"""Recording what an agent was corrected on."""

from dataclasses import replace

from gcontext import limits
from gcontext.access.caller import Caller
from gcontext.errors import InvalidArgument
from gcontext.markdown.facts import as_bullet_text
from gcontext.review.results import WriteResult
from gcontext.review.submit import Writer
from gcontext.vault import lessons, paths


def record_lesson(writer: Writer, caller: Caller, lesson: str, mistake: str | None, agent: str | None) -> WriteResult:
    intake = writer.intake(caller)
    learned = intake.text("the lesson", lesson, limits.FACT_CHARS)
    if not learned:
        raise InvalidArgument("the lesson is empty", "Say what to do next time, in one sentence.")
    entry = lessons.lesson_entry(learned, intake.text("the mistake", mistake or "", limits.FACT_CHARS))
    path = paths.fact_path(paths.join(caller.scope or "", paths.LESSONS))
    change = intake.change("feedback", intake.fact_edit(path, (as_bullet_text(entry),), lessons.SECTION), agent=agent)
    # The map reads lessons from this path, even after someone has moved the older ones away.
    return writer.submit(caller, replace(change, follow=False))
