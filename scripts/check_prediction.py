"""Sets `--predict` beside real runs at ten times the size that it was fitted to.

    python scripts/check_prediction.py FITTED REAL ROWS

FITTED and REAL are folders of results, which may be one. The fit uses sizes up to ROWS / 10.
"""

import sys

from simcore import report
from simcore.report import selection

fitted, real, rows = report.read(sys.argv[1]), report.read(sys.argv[2]), int(sys.argv[3])
(forecast,) = report.predict(fitted[fitted.n * 10 <= rows], rows)
measured = selection.succeeded(real[real.n == rows]).set_index("label")
table = forecast.table.join(measured[["seconds", "peak_mb"]].add_prefix("real_"), on="label")
table = table.assign(ratio=table.seconds / table.real_seconds).dropna(subset="ratio")
print(table.to_string(index=False, float_format="{:.3g}".format))
