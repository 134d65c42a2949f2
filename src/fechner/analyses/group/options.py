"""The options of `group`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fechner.analyses.options import InferenceOptions, Sources


class GroupOptions(InferenceOptions):
    effect: str | None = None
    """Which of the results' effects to test. By default, their main one."""
    test: Literal["signs", "two-level"] = "signs"
    """Flip the subjects' `signs`, or draw from their own permutations (`two-level`)."""
    correction: Literal["auto", "max", "cluster", "tfce", "fdr"] = "auto"
    """`auto` is `max` for regions, and `tfce` for maps and time."""
    cluster_p: Annotated[float, Field(gt=0, lt=0.5)] | None = None
    """The one-sided p that forms clusters. By default 0.001 for brain maps, and 0.05 for M/EEG."""
    tail: Literal["auto", "above", "below", "both"] = "auto"
    """`auto` is the effect's own direction, and `both` for a contrast."""
    against: Sources = None
    """A second set of results, to subtract from the first."""
    paired: bool = False
    """The two sets are from the same subjects."""
    coverage: float = Field(0.5, gt=0, le=1)
    """Test only where at least this share of the subjects, in each set, have a value."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.paired and self.against is None:
            raise ValueError("--paired needs a second set of results, given as --against.")
        if self.test == "two-level" and self.against is not None:
            raise ValueError("A contrast cannot use --test two-level. Leave that option out.")
        return self
