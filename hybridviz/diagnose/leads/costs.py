"""The scale of costs that ranks causes and fixes. The cheapest is blamed, and `hybridviz fix` tries it first.

A lead starts at one step of the scale, and named amounts are added to that: the shared ones are here, and
the others in the file that uses them. `attribute_candidates` and `suspects` price edits in the same unit:
there, 1 is the commonest kind of slip, and 4 is hardly worth mentioning.
"""

TELLTALE = -0.6  # The source is wrong on its face, as two arguments whose names have changed places.
EVIDENT = -0.3  # A well-known slip, which gives this very error.
LIKELY = 0.0  # The line decides just what is wrong.
PLAUSIBLE = 0.3  # The edit fits the error, but nothing else points to this line.
FAIR = 0.6  # The edit makes the right kind of change, as would others.
POSSIBLE = 0.9  # The edit is a guess at the right kind of change.
WEAK = 1.2  # The line bears on what is wrong, but is seldom the cause.
DOUBTFUL = 1.5  # The edit makes another kind of change than the error asks for.
REMOTE = 1.9  # Worth a trial once all else has failed.

NUDGE = 0.1  # Orders leads of one step.

HAS_WORKED = 2.5  # More, for a line that also flows into something that went well.
ON_BOTH_SIDES = 3.0  # More, for a number that moves what is given and what is wanted alike.
IN_VAIN = 3.0  # More, for an edit that other code would undo, or that the run shows to be needless.
DECIDING = 0.5  # Less, for the op that gave the array its shape,
SPOILING = 1.0  # and less still if it was given the wanted one.
HOPS_PER_UNIT, MAX_COUNTED_HOPS = 50, 12  # Distance breaks ties, and never makes up a step of the scale.


def for_distance(hops: int) -> float:
    """Of lines that are otherwise alike, the one nearer to the failure comes first."""
    return min(hops, MAX_COUNTED_HOPS) / HOPS_PER_UNIT
