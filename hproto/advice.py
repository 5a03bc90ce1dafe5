"""The rule that turns paired differences into advice on settings."""

from collections.abc import Mapping

from hproto.studies import Difference, counted
from hproto.summaries import side


def advice(changes: Mapping[str, Difference | None], better: int) -> str:
    """What to use in place of the default, and how sure that is.

    Args:
        changes: Each alternative minus the default, or None if it has not been run.
        better: 1 if a higher value is better, and −1 if a lower one is.
    """
    found = {name: difference for name, difference in changes.items() if difference}
    if not found:
        return "keep the default. *Untested:* no alternative has been run."
    winners = [name for name in found if side(found[name].overall) == better]
    undecided = [name for name in found if side(found[name].overall) == 0]
    best = max(winners or undecided or found, key=lambda name: better * found[name].overall.mean)
    missing = len(changes) - len(found)
    rest = f" Not yet run: {counted(missing, 'alternative')}." if missing else ""
    if winners:
        # Bonferroni's bound: the best of several has had several chances.
        sure = found[best].chance * len(found) < 0.05
        how = "*Clear:* it" if sure else f"*Likely:* the best of {len(found)} tried, it"
        return f"use **{best}**. {how} differs from the default by {found[best]}.{rest}"
    if not undecided:
        return f"keep the default. *Clear:* it beats every alternative measured.{rest}"
    return f"keep the default. *Unsure:* {best} may do as well, with a difference of {found[best]}.{rest}"
