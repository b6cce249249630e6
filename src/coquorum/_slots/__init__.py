"""The only code that knows where inputs and results lie in an AnnData."""

from ._access import Axis, Use, checked_axis, column, frame, locate, other, slot, spelled
from ._arguments import Mask, Restriction, check_no_correction, choose_source, one_call_source
from ._ensembles import StoredEnsemble, ensemble_key, has_runs, read_ensemble, weighted_runs
from ._entries import consensus_entries, ensemble_entries, labels_entries, markers_entry, prediction_entry
from ._key import Key
from ._knowledge import Given, Knowledge
from ._labels import Labels, read_labels
from ._matching import matched
from ._origins import check_metric, data_of, expression_for, source_for, source_of, with_values
from ._reading import read, read_rows, with_graphs
from ._records import ConsensusRecord, EnsembleRecord, MarkersRecord, Record, digest, find_key, keys, load, records
from ._scanpy import copy_colors, has_neighbors, read_colors, write_colors
from ._screening import Screened, screened
from ._source import Source
from ._storable import PLACEHOLDER
from ._store import Entry, write, write_matrix
from ._stored_constraints import stored_constraints

__all__ = [
    "PLACEHOLDER",
    "Axis",
    "ConsensusRecord",
    "EnsembleRecord",
    "Entry",
    "Given",
    "Key",
    "Knowledge",
    "Labels",
    "MarkersRecord",
    "Mask",
    "Record",
    "Restriction",
    "Screened",
    "Source",
    "StoredEnsemble",
    "Use",
    "check_metric",
    "check_no_correction",
    "checked_axis",
    "choose_source",
    "column",
    "consensus_entries",
    "copy_colors",
    "data_of",
    "digest",
    "ensemble_entries",
    "ensemble_key",
    "expression_for",
    "find_key",
    "frame",
    "has_neighbors",
    "has_runs",
    "keys",
    "labels_entries",
    "load",
    "locate",
    "markers_entry",
    "matched",
    "one_call_source",
    "other",
    "prediction_entry",
    "read",
    "read_colors",
    "read_ensemble",
    "read_labels",
    "read_rows",
    "records",
    "screened",
    "slot",
    "source_for",
    "source_of",
    "spelled",
    "stored_constraints",
    "weighted_runs",
    "with_graphs",
    "with_values",
    "write",
    "write_colors",
    "write_matrix",
]
