"""The options of `decode`."""

from fechner.analyses.options import ClassifierOptions, Names, NeighbourhoodOptions, ShuffleOptions


class DecodeOptions(ShuffleOptions, ClassifierOptions, NeighbourhoodOptions):
    train: Names = ()
    """Cross-decoding: one side's conditions, in order, or filters such as `task=seen`."""
    test: Names = ()
    """Cross-decoding: the other side. Both directions are run."""
    generalise: bool = False
    """M/EEG: train at each time, and test at every time."""
    confounds: Names = ()
    """Columns to regress out of the data, within each training fold."""
