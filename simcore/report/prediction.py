"""What each spec would take on a corpus larger than any that was measured."""

from dataclasses import dataclass

import pandas as pd

from simcore.bench import growth
from simcore.bench.peak import MEGABYTE
from simcore.bench.table import duration
from simcore.report import selection
from simcore.report.plot import size_in_bytes

TITLES = ("strategy", "time", "range", "peak memory", "range", "fitted up to", "recall there")
# The model was checked at ten times the measured size.
_CHECKED_RATIO = 10


@dataclass(frozen=True)
class Prediction:
    """For one workload: `table` has a row for each spec, fastest first."""

    heading: str
    table: pd.DataFrame
    remarks: list[str]

    def cells(self) -> list[tuple[str, ...]]:
        """The table as people read it, under `TITLES`."""

        def memory(megabytes: float) -> str:
            return size_in_bytes(megabytes * MEGABYTE) if pd.notna(megabytes) else "?"

        return [
            (
                row.label,
                duration(row.seconds),
                f"{duration(row.seconds_low)} to {duration(row.seconds_high)}",
                memory(row.peak_mb),
                f"{memory(row.peak_mb_low)} to {memory(row.peak_mb_high)}",
                f"{row.largest:,}",
                f"{row.recall:.3f}" if pd.notna(row.recall) else "",
            )
            for row in self.table.itertuples()
        ]


def predict(table: pd.DataFrame, n: int) -> list[Prediction]:
    """Time and peak memory on `n` rows, with ranges, for each workload and thread count."""
    found = []
    for workload in selection.workloads(table):
        rows = selection.succeeded(workload)
        for part in selection.settings(rows[rows["job"].isin(["top-k", "pairs", "matrix"])]):
            found.append(_predict(part, n))
    return found


def _predict(rows: pd.DataFrame, n: int) -> Prediction:
    lines, unfitted = [], []
    for label, spec in rows.sort_values("n").groupby("label", sort=False):
        if len(spec) < 2:
            unfitted.append(label)
            continue
        last = spec.iloc[-1]
        estimates = (*growth.predict_seconds(spec, n), *growth.predict_megabytes(spec, n))
        lines.append((label, *estimates, last["n"], last["quality"]))
    ranges = [f"{name}{end}" for name in ("seconds", "peak_mb") for end in ("", "_low", "_high")]
    table = pd.DataFrame(lines, columns=["label", *ranges, "largest", "recall"])

    remarks = [f"The input itself takes {size_in_bytes(4 * n * rows['dim'].iloc[0])} as float32."]
    if (table["recall"] < 1).any():
        remarks.append("A fixed spec's recall changes with the size; recall= holds its target.")
    if (n > _CHECKED_RATIO * table["largest"]).any():
        remarks.append(f"Past {_CHECKED_RATIO} times the fitted size, take these as rough.")
    if unfitted:
        remarks.append(f"No prediction from one size: {'; '.join(unfitted)}.")
    heading = selection.heading(rows.assign(n=n))
    return Prediction(heading, table.sort_values("seconds", ignore_index=True), remarks)
