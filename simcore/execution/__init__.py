"""Jobs cut into blocks of rows, for inputs or answers that do not fit, and for clusters."""
